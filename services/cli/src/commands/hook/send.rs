//! Takes the hook's events to the ledger, the topic or a gateway.

use anyhow::{Result, bail};
use thrice_events::{Reason, Rejection, Scope};
use thrice_recorder::{Authority, Content, Message, Receipt, record};
use thrice_store::{Open, ledger, rejects::Origin};

use super::spool::{self, Spool};
use crate::{context::Context, terminal::complain};

/// So that a long backlog goes in parts, each of which ends within the hook's patience.
const TURNS_MAX: usize = 50;

pub async fn scope(context: &Context) -> Result<Scope> {
    if context.settings.server.is_none() {
        context.open(Open::OrCreate).await?;
    }
    context.agents_scope().await
}

pub async fn flush(spool: &Spool, scope: &Scope, context: &Context) -> Result<()> {
    let mut paths = spool.ended()?;
    paths.truncate(TURNS_MAX);
    let mut outcomes = Vec::new();
    for path in &paths {
        let outcome = spool::read(path)?.into_outcome(scope);
        outcomes.extend(
            outcome.map(|outcome| outcome.map_or_else(Content::Refused, Content::of_event)),
        );
    }
    deliver(outcomes, scope, context).await?;
    Ok(paths.iter().try_for_each(|path| spool::unless_gone(std::fs::remove_file(path)))?)
}

/// An error means that they should be sent again. What is rejected for its content is kept as a reject.
pub async fn deliver(events: Vec<Content>, scope: &Scope, context: &Context) -> Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    for Rejection { reason, message } in rejections(events, scope, context).await? {
        match reason {
            Reason::Unauthorized => bail!("{message}"),
            // Its transcript was imported first.
            Reason::Conflict => {}
            _ => complain("rejected", &message),
        }
    }
    Ok(())
}

async fn rejections(
    events: Vec<Content>,
    scope: &Scope,
    context: &Context,
) -> Result<Vec<Rejection>> {
    if let Some(remote) = context.remote()? {
        let answers =
            remote.post_events(&events.iter().map(Content::body).collect::<Vec<_>>()).await?;
        let results = answers.into_iter().flat_map(|answer| answer.results);
        return Ok(results
            .filter_map(|result| Some(Rejection::new(result.reason?, result.message?)))
            .collect());
    }
    let desk = context.desk().await?;
    let ids: Vec<_> =
        events.iter().filter_map(Content::outline).map(|event| (scope, &event.id)).collect();
    let known = ledger::known(&mut desk.store().read().await?, &ids).await?;
    let is_new = |content: &Content| {
        content.outline().is_none_or(|event| known.iter().all(|known| known.id != event.id))
    };
    let authority = Authority::Lacking("a hook has none");
    let messages: Vec<_> = events
        .into_iter()
        .filter(is_new)
        .map(|content| Message::new(Origin::new("hook"), content, authority))
        .collect();
    if let Some(publisher) = desk.publisher() {
        return Ok(publisher
            .publish(&messages)
            .await?
            .into_iter()
            .filter_map(Result::err)
            .collect());
    }
    let receipts = record(desk.store(), &messages).await?;
    desk.project_scope(scope).await?;
    let rejection =
        |receipt| if let Receipt::Rejected(rejection) = receipt { Some(rejection) } else { None };
    Ok(receipts.into_iter().filter_map(rejection).collect())
}
