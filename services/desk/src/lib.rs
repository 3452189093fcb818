//! What people ask of Thrice and what they decide.
//!
//! The command line, the HTTP API and the pages all go through here, and have no logic of their
//! own. A [`Question`] or a [`Listing`] reads one snapshot and writes nothing. An [`Order`] sends
//! a reviewer's event and waits for its result.

pub mod access;
pub mod brief;
pub mod case;
mod error;
pub mod explain;
mod figures;
pub mod filter;
pub mod guard;
pub mod inbox;
mod intake;
pub mod ledger;
pub mod lessons;
pub mod orders;
pub mod pattern_file;
pub mod patterns;
pub mod preview;
pub mod rejects;
mod request;
pub mod runs;
pub mod sheet;
pub mod stats;
pub mod words;

use std::sync::Arc;

pub use error::{Error, Result};
pub use request::{Listing, Order, Page, Paging, Question, Request};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thrice_events::{Digest, Position, Scope};
use thrice_recorder::log::Publisher;
use thrice_store::{Store, Tx};

#[derive(Clone)]
pub struct Desk {
    store: Store,
    /// With one, events go through the topic.
    publisher: Option<Arc<Publisher>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ScopeRow {
    pub scope: Scope,
    /// Zero if all that was sent to it was rejected.
    pub entries: Position,
    pub head: Digest,
}

impl Desk {
    pub fn new(store: Store, publisher: Option<Publisher>) -> Self {
        Self { store, publisher: publisher.map(Arc::new) }
    }

    pub fn publisher(&self) -> Option<&Publisher> {
        self.publisher.as_deref()
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub async fn scopes(&self) -> Result<Vec<ScopeRow>> {
        let heads = thrice_store::ledger::heads(&mut self.store.read().await?).await?;
        Ok(heads
            .into_iter()
            .map(|head| ScopeRow { scope: head.scope, entries: head.position, head: head.hash })
            .collect())
    }

    pub async fn ask<Q: Question>(&self, scope: &Scope, question: &Q) -> Result<Q::Answer> {
        question.answer(&mut self.snapshot().await?, scope).await
    }

    pub async fn list<L: Listing>(
        &self,
        scope: &Scope,
        listing: &L,
        paging: &Paging,
    ) -> Result<Page<L::Row>> {
        listing.page(&mut self.snapshot().await?, scope, paging).await
    }

    async fn snapshot(&self) -> Result<Tx> {
        Ok(self.store.read().await?)
    }
}

/// Hex digits that no one can guess.
pub fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    hex::encode(bytes)
}
