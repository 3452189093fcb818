//! Looks up what a batch needs to know of its scopes, in a fixed number of statements.

use std::collections::{BTreeMap, HashMap};

use thrice_events::{Digest, EventId, Position, Scope};
use thrice_rules::{Facts, Findings, RULES_VERSION, Wants};
use thrice_store::{
    Error, Result, Tx,
    ledger::{self, Head},
    lessons,
    per_scope::{by_scope, of},
    rejects::{self, Earlier, Origin},
};

use crate::{Content, Message, memory::Memory};

/// One scope, locked, with what is known of it.
pub(crate) struct Book {
    pub head: Head,
    pub facts: Facts,
    /// The position and digests of each id in the batch that is recorded.
    pub recorded: HashMap<EventId, (Position, [Option<Digest>; 2])>,
}

/// How a batch learns which of its own ids are recorded already.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ids {
    LookedUp,
    /// The batch commits only if each of its messages becomes an entry, which the ledger's unique
    /// index allows only if none was recorded. Otherwise it fails, and must be tried the other way.
    AssumedNew,
}

pub(crate) async fn open_books(
    tx: &mut Tx,
    messages: &[Message],
    ids: Ids,
    memory: &Memory,
) -> Result<BTreeMap<Scope, Book>> {
    let mut wants: BTreeMap<Scope, Wants> = BTreeMap::new();
    let mut own: BTreeMap<&Scope, Vec<&EventId>> = BTreeMap::new();
    for message in messages {
        let wants = wants.entry(message.content.scope().clone()).or_default();
        let own = own.entry(message.content.scope()).or_default();
        if let Content::Valid(prepared) = &message.content {
            own.push(&prepared.outline().id);
            prepared.add_wants(wants);
        }
    }

    let mut books = BTreeMap::new();
    for head in ledger::lock_heads(tx, &wants.keys().collect::<Vec<_>>()).await? {
        if head.rules_version > RULES_VERSION {
            return Err(Error::Fatal(format!(
                "scope {} is recorded under rules version {}, and this release has version {RULES_VERSION}; upgrade Thrice",
                head.scope, head.rules_version
            )));
        }
        let (Wants { events, findings, .. }, own) =
            (of(&mut wants, &head.scope), &own[&head.scope]);
        let mut facts =
            Facts { awaited: findings.clone(), terms: memory.take(&head), ..Facts::default() };
        facts.events.reserve(own.len());
        facts.findings.reserve(findings.len());
        let recorded = HashMap::with_capacity(own.len());
        match ids {
            Ids::LookedUp => events.extend(own.iter().copied().cloned()),
            Ids::AssumedNew => own.iter().for_each(|id| _ = findings.remove(*id)),
        }
        books.insert(head.scope.clone(), Book { head, facts, recorded });
    }
    look_up_events(tx, &mut wants, &mut books).await?;
    look_up_lessons(tx, &mut wants, &mut books).await?;
    Ok(books)
}

async fn look_up_events(
    tx: &mut Tx,
    wants: &mut BTreeMap<Scope, Wants>,
    books: &mut BTreeMap<Scope, Book>,
) -> Result<()> {
    for known in ledger::known(tx, &by_scope(wants, |wants| &wants.events)).await? {
        let book = of(books, &known.scope);
        book.recorded.insert(known.id.clone(), (known.position, known.digests()));
        book.facts.events.insert(known.id);
    }
    let mut cited = by_scope(wants, |wants| &wants.findings);
    // Most handoffs come in their outcome's batch, and so are known not to be recorded yet.
    cited.retain(|(scope, id)| {
        !wants[*scope].events.contains(*id) || books[*scope].facts.events.contains(*id)
    });
    for entry in ledger::entries_by_id(tx, &cited).await? {
        let findings = entry.read_findings()?;
        if let Findings::Handoff(handoff) = &findings {
            of(wants, &entry.scope)
                .cited
                .extend(handoff.cited.iter().chain(&handoff.held_out).cloned());
        }
        of(books, &entry.scope).facts.findings.insert(entry.id, (entry.position, findings));
    }
    for (scope, item) in lessons::decided(tx, &by_scope(wants, |wants| &wants.items)).await? {
        of(books, &scope).facts.decided.insert(item);
    }
    Ok(())
}

async fn look_up_lessons(
    tx: &mut Tx,
    wants: &mut BTreeMap<Scope, Wants>,
    books: &mut BTreeMap<Scope, Book>,
) -> Result<()> {
    for (scope, head) in lessons::heads(tx, &by_scope(wants, |wants| &wants.lessons)).await? {
        of(books, &scope).facts.heads.insert(head.lesson, head.revision);
    }
    for (scope, key, head) in lessons::live(tx, &by_scope(wants, |wants| &wants.keys)).await? {
        of(wants, &scope).cited.insert(head.clone());
        of(books, &scope).facts.live.entry(key).or_default().insert(head);
    }
    let mut cited = by_scope(wants, |wants| &wants.cited);
    cited.retain(|(scope, revision)| !books[*scope].facts.terms.contains_key(*revision));
    for (scope, revision, terms) in lessons::terms(tx, &cited).await? {
        of(books, &scope).facts.terms.insert(revision, terms);
    }
    Ok(())
}

/// The rejects that stand at the origins of these messages, by origin and digest.
pub(crate) async fn earlier_rejects(
    tx: &mut Tx,
    messages: &[Message],
) -> Result<HashMap<(Origin, Digest), Earlier>> {
    let mut spans: HashMap<&str, (&Origin, &Origin)> = HashMap::new();
    for Message { origin, .. } in messages {
        let (first, last) = spans.entry(&origin.source).or_insert((origin, origin));
        *first = std::cmp::min_by_key(*first, origin, |origin| origin.number);
        *last = std::cmp::max_by_key(*last, origin, |origin| origin.number);
    }
    let found = rejects::between(tx, &spans.into_values().collect::<Vec<_>>()).await?;
    Ok(found
        .into_iter()
        .map(|earlier| ((earlier.origin.clone(), earlier.digest), earlier))
        .collect())
}
