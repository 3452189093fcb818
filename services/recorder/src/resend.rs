//! Sends rejected messages again, and checks their authority anew.

use thrice_events::Scope;
use thrice_store::{
    Store,
    rejects::{self, Reject},
};
use thrice_trouble::Result;

use crate::{
    Authority, Content, Message, Tally,
    log::{Decoder, Publisher},
    record,
};

const PAGE_REJECTS: i64 = 500;

/// Goes through the topic if there is a `publisher`, and then counts what it published as recorded.
/// A reject that passes leaves the list; one that cannot pass stays on it.
pub async fn resend(
    store: &Store,
    scope: Option<&Scope>,
    decoder: &Decoder,
    publisher: Option<&Publisher>,
) -> Result<Tally> {
    // What the recorder rejects again meanwhile is not for this round.
    let last = rejects::last_id(&mut store.read().await?).await?;
    let (mut tally, mut after) = (Tally::default(), 0);
    loop {
        let mut page = rejects::page(&mut store.read().await?, scope, after, PAGE_REJECTS).await?;
        page.retain(|(id, _)| *id <= last);
        let Some((newest, _)) = page.last() else { return Ok(tally) };
        after = *newest;
        let (mut ids, mut messages) = (Vec::new(), Vec::new());
        for (id, reject) in page {
            match revive(reject, decoder).await? {
                Some(message)
                    if publisher.is_none_or(|publisher| publisher.refusal(&message).is_none()) =>
                {
                    ids.push(id);
                    messages.push(message);
                }
                _ => tally.rejected += 1,
            }
        }
        let Some(publisher) = publisher else {
            record(store, &messages).await?.iter().for_each(|receipt| tally.add(receipt));
            continue;
        };
        tally.recorded += publisher.publish(&messages).await?.len() as u64;
        let mut tx = store.write().await?;
        rejects::settle(&mut tx, &ids).await?;
        tx.commit().await?;
    }
}

/// `None` if it is still no event.
async fn revive(reject: Reject, decoder: &Decoder) -> Result<Option<Message>> {
    let Reject { scope, origin, digest, body, trusted, original, signature, held, .. } = reject;
    let content = decoder.content(original.as_deref().unwrap_or(body.as_bytes()), &scope).await?;
    let authority = match &original {
        _ if trusted => Authority::Trusted,
        Some(bytes) => decoder.authority(bytes, signature.as_deref()),
        None => Authority::Lacking(
            "it came without any that can still be checked; have a reviewer send it",
        ),
    };
    let original = original.map(|bytes| (bytes, signature));
    let is_event = matches!(content, Content::Valid(_));
    Ok(is_event.then_some(Message {
        origin,
        digest,
        content,
        authority,
        hold: held,
        original,
        is_retry: true,
        trace: None,
    }))
}
