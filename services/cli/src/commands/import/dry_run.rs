//! `thrice import --dry-run`: reads everything, and writes nothing.

use std::collections::HashMap;

use anyhow::Result;
use indicatif::ProgressBar;
use serde::Serialize;
use thrice_desk::Desk;
use thrice_events::{Body, EventId, OutcomeStatus};
use thrice_recorder::{Content, Tally, conflict};
use thrice_rules::{Facts, Findings, judge};
use thrice_store::ledger;
use tokio::sync::mpsc;

use super::{
    earlier::square,
    read::Parcel,
    send::{Sent, tell_reject},
};

const PREVIEWS_MAX: usize = 15;

#[derive(Serialize)]
pub struct Preview {
    pub id: EventId,
    pub status: OutcomeStatus,
    pub steps: i64,
    pub failures: i64,
    pub first_failure: Option<String>,
}

pub async fn survey(
    desk: Option<&Desk>,
    mut parcels: mpsc::Receiver<Parcel>,
    bar: &ProgressBar,
) -> Result<Sent> {
    let (mut tally, mut first, mut seen, mut facts) =
        (Tally::default(), Vec::new(), HashMap::new(), Facts::default());
    while let Some(parcel) = parcels.recv().await {
        let messages = match desk {
            Some(desk) => {
                let squared = square(desk.store(), parcel).await?;
                tally.duplicate += squared.known;
                let ids: Vec<_> = squared
                    .messages
                    .iter()
                    .filter_map(|message| message.content.outline())
                    .map(|event| (&event.scope, &event.id))
                    .collect();
                for known in ledger::known(&mut desk.store().read().await?, &ids).await? {
                    let digests = known.digests();
                    seen.insert((known.scope, known.id), digests);
                }
                squared.messages
            }
            None => parcel.batch.messages,
        };
        for message in &messages {
            let prepared = match &message.content {
                Content::Valid(prepared) => prepared,
                Content::Refused(refused) => {
                    tally.rejected += 1;
                    bar.suspend(|| {
                        tell_reject(&message.origin, &refused.rejection, tally.rejected)
                    });
                    continue;
                }
            };
            let event = prepared.outline();
            let (sealed, name) = (&prepared.sealed, (event.scope.clone(), event.id.clone()));
            if let Some(known) = seen.get(&name) {
                match conflict(sealed, known) {
                    None => tally.duplicate += 1,
                    Some(conflict) => {
                        tally.rejected += 1;
                        bar.suspend(|| tell_reject(&message.origin, &conflict, tally.rejected));
                    }
                }
                continue;
            }
            seen.insert(name, sealed.digests());
            tally.recorded += 1;
            if first.len() == PREVIEWS_MAX {
                continue;
            }
            facts.events.extend(matches!(event.body, Body::Evidence(_)).then(|| event.id.clone()));
            if let Ok(Findings::Outcome(found)) = judge(prepared, &facts) {
                let first_failure =
                    found.failures.iter().find_map(|failure| failure.template.clone());
                first.push(Preview {
                    id: event.id.clone(),
                    status: found.status,
                    steps: found.steps,
                    failures: found.failures.len() as i64,
                    first_failure,
                });
            }
        }
    }
    Ok(Sent::DryRun { dry_run: true, tally, first })
}
