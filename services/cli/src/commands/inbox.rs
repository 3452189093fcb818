//! `thrice inbox`

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::{Args, Subcommand};
use thrice_app::{
    Request,
    commands::{Decide, SetMute},
    format::{self, number},
    inbox::{InboxRow, ListInbox, Order, States},
    item::GetItem,
    ownership::{AssignItem, CommentOnItem},
    reopen::ReopenItem,
};
use thrice_events::Action;
use thrice_rules::review::{ItemKind, ItemState};

use super::{item, lesson_flags::LessonFlags, lessons, ownership, tail};
use crate::{
    context::Context,
    settings::{FilterArgs, Limit, Reviewer, one_of},
    terminal::{self, heading, outln, table},
};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List pending items, the most pressing first
    List {
        /// Which items
        #[arg(long, default_value = "pending", value_parser = one_of::<States>())]
        state: States,
        /// Only one kind: new_pattern, revise_lesson, repair, overlap or proposal
        #[arg(long)]
        kind: Option<ItemKind>,
        /// Only items with these words in any order, with this error line, or whose id begins so
        #[arg(long, value_name = "TEXT")]
        search: Option<String>,
        /// The order [default: priority for text, count for JSON and CSV]
        #[arg(long, value_parser = one_of::<Order>())]
        sort: Option<Order>,
        /// Only the items of one reviewer: a name, me, or none for those that are not assigned
        #[arg(long, value_name = "WHO")]
        assignee: Option<String>,
        #[command(flatten)]
        reviewer: Reviewer,
        #[command(flatten)]
        filter: FilterArgs,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show what failed, how often, in which runs, what fixed it, and a draft lesson
    Show {
        /// The item's id, or any unique start of it
        item: String,
        /// Print only the draft, as JSON to edit and pass to `approve --file`
        #[arg(long)]
        draft: bool,
    },
    /// Give a pending item to a reviewer, or take that back
    Assign {
        #[command(flatten)]
        target: Target,
        /// A reviewer's name, me, or none
        who: String,
    },
    /// Add a comment to the item's history
    Comment {
        #[command(flatten)]
        target: Target,
        /// What to say
        text: String,
    },
    /// Publish a lesson for the item: its draft, with your --advice
    Approve {
        #[command(flatten)]
        target: Target,
        /// A whole lesson as JSON, or - for standard input
        #[arg(long, value_name = "PATH")]
        file: Option<PathBuf>,
        /// Let the lesson cover this pattern too: its id, or any unique start of it
        #[arg(long, value_name = "PATTERN")]
        with: Vec<String>,
        /// A note for the record
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        #[command(flatten)]
        flags: LessonFlags,
    },
    /// End the item as fixed elsewhere. If it comes back, it is a regression
    Resolve {
        #[command(flatten)]
        target: Target,
        /// What fixed it
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// End the item as not worth a lesson. The next one takes ten times as many strikes
    Reject {
        #[command(flatten)]
        target: Target,
        /// Why
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Take back a rejection, a resolution or a superseding. A new item takes up the strikes
    Reopen {
        #[command(flatten)]
        target: Target,
        /// A note for the record
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Stop strikes against an item's subject, or against a subject such as pattern:ID
    Mute {
        #[command(flatten)]
        target: Target,
        /// Lift the mute
        #[arg(long)]
        undo: bool,
    },
    /// Print each change of an item, from the first on, and wait for more. With --json, one a line
    Tail(tail::Tail),
}

#[derive(Args)]
pub(crate) struct Target {
    /// The item's id, or any unique start of it
    item: String,
    #[command(flatten)]
    reviewer: Reviewer,
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<()> {
    let decision = |target: &Target, action, reason| Decide::new(&target.item, action, reason);
    let (decision, target) = match command {
        Command::Tail(arguments) => return tail::run(arguments, context).await,
        Command::List { state, kind, search, sort, assignee, reviewer, filter, limit } => {
            let sort = sort.or(context.prints_text().then_some(Order::Priority));
            let mut query =
                ListInbox { state, kind, search, sort, assignee, filter: filter.into() };
            // A gateway goes by the token's name.
            if context.settings.server.is_none() {
                query.name_caller(&reviewer.name());
            }
            let items = context.list(&query, limit).await?;
            return context.print_list(&items, |items| list(items, &query, context));
        }
        Command::Show { item, draft } => {
            let detail = context.query(&GetItem { item }).await?;
            if draft {
                return terminal::json(
                    &detail
                        .draft
                        .context("only a pending item has a draft; see `thrice lessons list`")?,
                );
            }
            if context.settings.csv {
                return terminal::csv(&detail.history.history);
            }
            return context.print(&detail, |detail| item::show(detail, context));
        }
        Command::Assign { target: Target { item, reviewer }, who } => {
            let command = AssignItem { item, assignee: who, if_assignee: None };
            return ownership::assign(&command, &reviewer.name(), context).await;
        }
        Command::Comment { target: Target { item, reviewer }, text } => {
            return ownership::comment(&CommentOnItem { item, text }, &reviewer.name(), context)
                .await;
        }
        Command::Reopen { target: Target { item, reviewer }, reason } => {
            let (scope, reopen) =
                (context.client.scope().await?, ReopenItem { item, reason, request_id: None });
            let done = context.client.execute(&scope, &reopen, &reviewer.name()).await?;
            return lessons::report(&done, "Reopened", context);
        }
        Command::Mute { target, undo } => {
            let done = context
                .client
                .execute(
                    &context.client.scope().await?,
                    &SetMute { subject: target.item, muted: !undo, ..SetMute::default() },
                    &target.reviewer.name(),
                )
                .await?;
            return lessons::report(&done, if undo { "Unmuted" } else { "Muted" }, context);
        }
        Command::Approve { target, file, with, reason, flags } => {
            let lesson = file.as_deref().map(lessons::read).transpose()?;
            (
                Decide {
                    lesson,
                    edits: flags.into(),
                    with,
                    ..decision(&target, Action::Approve, reason)
                },
                target,
            )
        }
        Command::Resolve { target, reason } => (decision(&target, Action::Resolve, reason), target),
        Command::Reject { target, reason } => {
            (decision(&target, Action::Reject, Some(reason)), target)
        }
    };
    lessons::report(
        &context
            .client
            .execute(&context.client.scope().await?, &decision, &target.reviewer.name())
            .await?,
        "Published",
        context,
    )
}

fn list(rows: &[InboxRow], query: &ListInbox, context: &Context) -> Result<()> {
    let Some(first) = rows.first() else {
        let is_narrowed = !query.filter.is_empty()
            || query.kind.is_some()
            || query.assignee.is_some()
            || query.search.is_some();
        outln!(
            "{}",
            match query.state {
                _ if is_narrowed => "No item matches the filters.",
                States::Pending =>
                    "Nothing is pending. A failure reaches the inbox when a third run hits it, and --state all shows the decided items.",
                States::All =>
                    "There are no items. A failure reaches the inbox when a third run hits it.",
                _ => "No item is in that state.",
            }
        );
        return context.hint("patterns");
    };
    let with_state = query.state == States::All;
    let mut titles = vec!["Item", "Kind", ">Priority", ">Runs", ">Wasted", "Failure*"];
    let with_assignee = rows.iter().any(|row| row.item.assignee.is_some());
    titles.splice(2..2, with_assignee.then_some("Assignee*"));
    titles.splice(2..2, with_state.then_some("State"));
    let cells = |InboxRow { item, wasted_ms, waste, priority, .. }: &InboxRow| {
        let title = format!("{}{}", if item.regression { "(regression) " } else { "" }, item.title);
        let mut cells = vec![
            format!("{:.8}", item.id),
            format::kind(item.kind).to_owned(),
            number(priority.priority),
            number(item.count),
            format::waste_briefly(*waste, *wasted_ms),
            title,
        ];
        cells.splice(2..2, with_assignee.then(|| item.assignee.clone().unwrap_or_default()));
        cells.splice(2..2, with_state.then(|| item.state.to_string()));
        cells
    };
    let is_ranked = query.sort == Some(Order::Priority);
    let (noise, pressing): (Vec<_>, Vec<_>) =
        rows.iter().partition(|row| is_ranked && row.priority.everyday_noise);
    if !pressing.is_empty() {
        table(&titles, pressing.into_iter().map(cells))?;
    }
    if !noise.is_empty() {
        heading(format::EVERYDAY_NOISE)?;
        table(&titles, noise.into_iter().map(cells))?;
    }
    if !query.filter.is_empty() {
        outln!("Runs and priority are of all time. Waste is of the runs that the filter keeps.");
    }
    let next = rows.iter().find(|row| row.item.state == ItemState::Pending).unwrap_or(first);
    context.hint(&format!("inbox show {:.8}", next.item.id))
}
