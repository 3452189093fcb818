//! `thrice ledger`

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, BufWriter, Write},
};

use anyhow::Result;
use clap::Subcommand;
use serde::Serialize;
use serde_json::json;
use thrice_desk::{Paging, ledger::ListEntries, words::count};
use thrice_events::{Digest, Scope};
use thrice_recorder::verify::{Verified, verify};
use thrice_store::ledger;

use super::erase;
use crate::{
    Ending,
    context::Context,
    terminal::{progress, safe, say},
};

#[derive(Subcommand)]
pub enum Command {
    /// Print one JSON line for each entry of the scope
    Export,
    /// Check each chain, and derive the findings again from the events
    Verify,
    /// Drop the statistics and the inbox, and project them again from the ledger
    Rebuild,
    /// Drop the bodies of outcomes and evidence for good. Their counts stay
    Erase(erase::Erase),
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    heads: BTreeMap<Scope, Digest>,
    scopes: Vec<Verified>,
}

pub async fn run(command: Command, context: &Context) -> Result<Ending> {
    match command {
        Command::Export => export(context).await?,
        Command::Verify => return verify_all(context).await,
        Command::Erase(arguments) => erase::run(arguments, context).await?,
        Command::Rebuild => rebuild(context).await?,
    }
    Ok(Ending::Done)
}

async fn export(context: &Context) -> Result<()> {
    let scope = context.scope().await?;
    let mut output = BufWriter::new(io::stdout());
    let mut paging = Paging::first(Paging::HTTP_LIMIT_MAX);
    loop {
        let page = context.page(&scope, &ListEntries {}, &paging).await?;
        for entry in &page.items {
            writeln!(output, "{}", serde_json::to_string(entry)?)?;
        }
        paging.cursor = page.next;
        if paging.cursor.is_none() {
            return Ok(output.flush()?);
        }
    }
}

async fn entries_in(scopes: &BTreeSet<Scope>, context: &Context) -> Result<u64> {
    let rows = context.desk().await?.scopes().await?;
    Ok(rows
        .iter()
        .filter(|row| scopes.contains(&row.scope))
        .map(|row| row.entries.0.unsigned_abs())
        .sum())
}

async fn verify_all(context: &Context) -> Result<Ending> {
    let store = context.desk().await?.store();
    let mut scopes = BTreeSet::from_iter(context.scopes_meant().await?);
    if context.settings.scope.is_none() {
        // A scope whose head was deleted must not pass unseen.
        scopes.extend(ledger::scopes_with_entries(&mut store.read().await?).await?);
    }
    let bar = progress(entries_in(&scopes, context).await?, "Verifying", "human_pos");
    let mut verified = Vec::new();
    for scope in &scopes {
        verified.push(verify(store, scope, |entries| bar.inc(entries)).await?);
    }
    drop(bar);
    verified.retain(|scope| scope.entries > 0 || scope.fault.is_some());
    let heads = verified.iter().map(|scope| (scope.scope.clone(), scope.head)).collect();
    let report =
        Report { ok: verified.iter().all(|scope| scope.fault.is_none()), heads, scopes: verified };
    context.print(&report, |report| {
        for Verified { scope, entries, older, erased, head, fault } in &report.scopes {
            let links_only = [(older, "under older rules"), (erased, "erased")].into_iter().filter(|(entries, _)| **entries > 0);
            let notes: String = links_only.map(|(entries, why)| format!(" ({entries} {why}: links only)")).collect();
            say!("{}", safe(&match fault {
                Some(fault) => format!("{scope}: entry {} {}", fault.position, fault.problem),
                None => format!("{scope}: {}{notes}, head {head}", count(*entries, "event")),
            }));
        }
        say!("{}", if report.scopes.is_empty() { "The ledger is empty: there is nothing to verify." } else if report.ok { "The ledger verifies." } else { "The ledger does not verify. Entries before the one named hold; restore the rest from a backup." });
        Ok(())
    })?;
    Ok(if report.ok { Ending::Done } else { Ending::Flawed })
}

async fn rebuild(context: &Context) -> Result<()> {
    let store = context.desk().await?.store();
    let scopes = context.scopes_meant().await?;
    let entries = entries_in(&scopes.iter().cloned().collect(), context).await?;
    let bar = progress(entries, "Projecting", "human_pos");
    thrice_projector::rebuild(store, &scopes, |entries| bar.inc(entries)).await?;
    drop(bar);
    context.print(&json!({ "scopes": scopes, "entries": entries }), |_| {
        say!(
            "Projected {} in {} again.",
            count(entries as i64, "event"),
            count(scopes.len() as i64, "scope")
        );
        Ok(())
    })
}
