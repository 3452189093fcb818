//! Makes posted events durable. Requests that arrive during one commit share the next.

use thrice_desk::{Desk, Error};
use thrice_events::Rejection;
use thrice_recorder::{Batch, Message, Receipt, Writer};
use tokio::sync::{mpsc, oneshot};

/// `None` for an event that is on the topic, and not yet judged.
pub(super) type Fates = Vec<Option<Receipt>>;

type Reply = oneshot::Sender<Result<Fates, Error>>;

/// The limits on requests and bytes bound its queue.
pub(crate) struct Intake(mpsc::UnboundedSender<(Vec<Message>, Reply)>);

impl Intake {
    pub(crate) fn start(desk: Desk) -> Self {
        let (queue, waiting) = mpsc::unbounded_channel();
        tokio::spawn(commit_all(desk, waiting));
        Self(queue)
    }

    pub(super) async fn submit(&self, messages: Vec<Message>) -> Result<Fates, Error> {
        let (reply, answer) = oneshot::channel();
        let gone = || Error::Broken("the gateway's intake has stopped; restart it".to_owned());
        self.0.send((messages, reply)).map_err(|_| gone())?;
        answer.await.map_err(|_| gone())?
    }
}

async fn commit_all(desk: Desk, mut waiting: mpsc::UnboundedReceiver<(Vec<Message>, Reply)>) {
    let writer = Writer::new(desk.store().clone());
    while let Some(first) = waiting.recv().await {
        let (mut batch, mut replies) = (Batch::default(), Vec::new());
        let mut next = Some(first);
        while let Some((messages, reply)) = next {
            replies.push((messages.len(), reply));
            messages.into_iter().for_each(|message| batch.push(message));
            next = if batch.is_full() { None } else { waiting.try_recv().ok() };
        }
        let mut fates = commit(&desk, &writer, &batch.messages).await.map(Vec::into_iter);
        for (count, reply) in replies {
            // A caller that has left learns its events' fate by sending them again.
            reply
                .send(
                    fates
                        .as_mut()
                        .map(|fates| fates.take(count).collect())
                        .map_err(|error| error.clone()),
                )
                .ok();
        }
    }
}

async fn commit(desk: &Desk, writer: &Writer, messages: &[Message]) -> Result<Fates, Error> {
    let refusal = |sent: Result<_, Rejection>| sent.err().map(Receipt::Rejected);
    Ok(match desk.publisher() {
        Some(publisher) => publisher.publish(messages).await?.into_iter().map(refusal).collect(),
        None => writer.record(messages).await?.into_iter().map(Some).collect(),
    })
}
