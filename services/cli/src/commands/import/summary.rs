//! What an import read, skipped and recorded, and what reached the inbox.

use anyhow::Result;
use thrice_app::{
    Paging,
    format::{count, number, share},
    inbox::{InboxRow, ListInbox, Order},
};
use thrice_client::import::{Files, Sent, Summary};
use thrice_events::Scope;

use crate::{
    context::Context,
    terminal::{one_line, outln, table},
};

const SCOPES_SHOWN: usize = 10;
const ITEMS_SHOWN: u32 = 5;
const TOOLS_SHOWN: usize = 3;

pub(crate) fn warnings(summary: &Summary, has_results: bool) -> Vec<String> {
    let Files { outcomes, graded, steps, .. } = summary.files;
    let mut warnings = Vec::new();
    if has_results && graded < outcomes {
        warnings.push(format!(
            "--results has no grade for {} runs; compare its tasks with theirs",
            share(outcomes - graded, outcomes)
        ));
    }
    let unjudged = &summary.files.unjudged;
    if unjudged.is_much_of(steps) {
        let tools = unjudged.tools().into_iter().take(TOOLS_SHOWN);
        let tools: Vec<String> = tools
            .map(|(tool, steps)| format!("`{}` ({})", one_line(tool), number(steps)))
            .collect();
        warnings.push(format!(
            "Thrice cannot tell whether {} steps worked, so it may miss failures. Most are calls of {}. It needs a result with an error flag, an exit code or a plain error message",
            share(unjudged.steps_without_result, steps),
            tools.join(", ")
        ));
    }
    warnings
}

pub(crate) async fn top_items(summary: &Summary, context: &Context) -> Result<Vec<InboxRow>> {
    match &summary.sent {
        Sent::Recorded { pending: Some(1..), scopes, .. } if scopes.len() == 1 => Ok(context
            .client
            .page(
                scopes.first().unwrap_or(&Scope::default()),
                &ListInbox { sort: Some(Order::Priority), ..ListInbox::default() },
                &Paging::first(ITEMS_SHOWN),
            )
            .await?
            .items),
        _ => Ok(Vec::new()),
    }
}

pub(crate) fn show(summary: &Summary, top: &[InboxRow], context: &Context) -> Result<()> {
    show_files(summary)?;
    let (taken, duplicate) = match &summary.sent {
        Sent::Recorded { counts, .. } => ((counts.recorded, "recorded"), counts.duplicate),
        Sent::DryRun { counts, .. } => ((counts.recorded, "would be recorded"), counts.duplicate),
        Sent::Published { published, .. } => ((*published, "published"), 0),
    };
    let new_grades =
        if let Sent::Recorded { new_grades, .. } = summary.sent { new_grades } else { 0 };
    let grades = if new_grades == 1 { "new grade" } else { "new grades" };
    let others = [
        (duplicate, "already there"),
        (new_grades * u64::from(duplicate > 0), grades),
        (summary.sent.rejected(), "rejected"),
    ]
    .into_iter()
    .filter(|(amount, _)| *amount > 0);
    let amounts: Vec<String> = std::iter::once(taken)
        .chain(others)
        .map(|(amount, what)| format!("{} {what}", number(amount as i64)))
        .collect();
    outln!("Events: {}.", amounts.join(", "));

    let next = |pending: i64| {
        if summary.sent.rejected() > 0 {
            "rejects"
        } else if pending > 0 {
            "inbox list"
        } else {
            "stats"
        }
    };
    match &summary.sent {
        Sent::DryRun { first, .. } if first.is_empty() => Ok(()),
        Sent::DryRun { first, .. } => {
            let rows = first.iter().map(|run| {
                vec![
                    run.id.to_string(),
                    run.status.to_string(),
                    number(run.steps),
                    number(run.failures),
                    run.first_failure.clone().unwrap_or_default(),
                ]
            });
            table(&["The first outcomes*", "Status", ">Steps", ">Failures", "First failure*"], rows)
        }
        Sent::Published { .. } => context.hint(next(0)),
        Sent::Recorded { pending, scopes, .. } => {
            if let Some(pending @ 1..) = pending {
                outln!("The inbox holds {}.", count(*pending, "item"));
            }
            if !top.is_empty() {
                table(
                    &["Item", ">Runs", "Failure*"],
                    top.iter().map(|InboxRow { item, .. }| {
                        vec![format!("{:.8}", item.id), number(item.count), item.title.clone()]
                    }),
                )?;
            }
            // Events that name a scope go there, whatever --scope says.
            if scopes
                .iter()
                .all(|scope| *scope == context.settings.scope.clone().unwrap_or_default())
            {
                return context.hint(next(pending.unwrap_or(0)));
            }
            let names: Vec<&str> = scopes.iter().take(SCOPES_SHOWN).map(Scope::as_str).collect();
            outln!(
                "The events went to {}: {}.",
                count(scopes.len() as i64, "scope"),
                one_line(&names.join(", "))
            );
            context.hint_in(
                next(pending.unwrap_or(0)),
                scopes.first().filter(|_| summary.sent.rejected() == 0),
            )
        }
    }
}

fn show_files(summary: &Summary) -> Result<()> {
    let Files { files, formats, outcomes, steps, graded, skipped_because, .. } = &summary.files;
    let formats: Vec<String> = formats
        .iter()
        .map(|(format, files)| {
            if formats.len() == 1 { format.clone() } else { format!("{} {format}", number(*files)) }
        })
        .collect();
    let formats =
        if formats.is_empty() { String::new() } else { format!(" ({})", formats.join(", ")) };
    let graded = if *graded > 0 { format!(", {} graded", number(*graded)) } else { String::new() };
    outln!(
        "Read {}{formats}: {} with {}{graded}.",
        count(*files, "file"),
        count(*outcomes, "run"),
        count(*steps, "step")
    );
    let projects = &summary.files.found_by_scope;
    if !projects.is_empty() && matches!(summary.sent, Sent::DryRun { .. } | Sent::Published { .. })
    {
        let names: Vec<&str> = projects.keys().take(SCOPES_SHOWN).map(String::as_str).collect();
        outln!(
            "They belong to {}: {}.",
            count(projects.len() as i64, "scope"),
            one_line(&names.join(", "))
        );
    }
    for (what, skipped) in skipped_because {
        outln!(
            "Skipped {}, such as {}: {what}.",
            count(skipped.files, "file"),
            one_line(&skipped.first)
        );
    }
    Ok(())
}
