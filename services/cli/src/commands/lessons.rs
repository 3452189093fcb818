//! `thrice lessons`

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result};
use clap::Subcommand;
use thrice_desk::{
    lessons::{GetLesson, ListLessons, Revision},
    orders::{Done, Publish, Retire},
    words::{comparison, count, describe, number, share},
};
use thrice_events::{Lesson, RevisionRef, json, limits::EVENT_BYTES_MAX};
use thrice_rules::totals::RevisionTotals;
use thrice_store::Open;

use crate::{
    arguments::{Limit, Reviewer},
    context::Context,
    terminal::{self, facts, heading, safe, say, shell_word, table},
};

pub const RECORD_TITLES: [&str; 6] =
    ["Lesson*", ">Shown", ">Avoided", ">Unknown", ">Recurred", ">Streak"];

#[derive(Subcommand)]
pub enum Command {
    /// List each lesson's newest revision, with its record
    List {
        #[command(flatten)]
        query: ListLessons,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show every revision of one lesson
    Show(GetLesson),
    /// Publish a lesson, or its next revision, from a JSON file
    #[command(after_help = r#"A small lesson:
  {"id": "install-yaml", "revision": 1, "advice": "Install PyYAML first.",
   "examples": [{"output": "ModuleNotFoundError: No module named 'yaml'"}]}"#)]
    Publish {
        /// The file, or - for standard input
        #[arg(long, value_name = "PATH", required_unless_present = "path")]
        file: Option<PathBuf>,
        #[arg(hide = true, conflicts_with = "file")]
        path: Option<PathBuf>,
        #[command(flatten)]
        reviewer: Reviewer,
    },
    /// Take a lesson out of use. Its record stays
    #[group(skip)]
    Retire {
        #[command(flatten)]
        order: Retire,
        #[command(flatten)]
        reviewer: Reviewer,
    },
}

pub async fn run(command: Command, context: &Context) -> Result<()> {
    match command {
        Command::List { query, limit } => {
            let heads = context.list(&context.scope().await?, &query, limit).await?;
            context.print_list(&heads, |heads| list(heads, context))
        }
        Command::Show(query) => {
            let history = context.ask(&context.scope().await?, &query).await?;
            context.print(&history, |history| history.revisions.iter().try_for_each(show))
        }
        Command::Publish { file, path, reviewer } => {
            let lesson = read(&file.or(path).unwrap_or_default())?;
            if context.remote()?.is_none() && context.kafka()?.is_none() {
                context.open(Open::OrCreate).await?;
            }
            // A first lesson may open a scope.
            let scope = match &context.settings.scope {
                Some(scope) => scope.clone(),
                None => context.scope().await?,
            };
            report(
                &context.order(&scope, &Publish { lesson }, &reviewer.name()).await?,
                "Published",
                context,
            )
        }
        Command::Retire { order, reviewer } => report(
            &context.order(&context.scope().await?, &order, &reviewer.name()).await?,
            "Retired with",
            context,
        ),
    }
}

pub fn read(path: &Path) -> Result<Lesson> {
    let name = || path.display().to_string();
    let input: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path).with_context(name)?)
    };
    let mut bytes = Vec::new();
    thrice_importers::text(input)
        .take(EVENT_BYTES_MAX as u64 + 1)
        .read_to_end(&mut bytes)
        .with_context(name)?;
    if bytes.len() > EVENT_BYTES_MAX {
        return Err(thrice_events::Rejection::oversized()).with_context(name);
    }
    json::parse(&bytes).with_context(name)
}

/// Says what an order did. `verb` goes before the revision that it published.
pub fn report(done: &Done, verb: &str, context: &Context) -> Result<()> {
    done.warnings.iter().for_each(|warning| terminal::complain("warning", warning));
    context.print(done, |done| {
        if let Some(item) = &done.item {
            say!("Item {} is {}.", item.id, item.state);
        }
        match (&done.lesson, &done.subject) {
            (Some(revision), _) => {
                say!("{verb} {}.", safe(&revision.to_string()));
                context.hint(&format!("lessons show {}", shell_word(&revision.lesson)))
            }
            (None, subject) => {
                if let Some(subject) = subject {
                    say!("{verb} {}.", safe(&subject.to_string()));
                }
                context.hint("inbox list")
            }
        }
    })
}

pub fn record_cells(lesson: &RevisionRef, record: &RevisionTotals) -> Vec<String> {
    let of_shown = |part| share(part, record.selected);
    vec![
        lesson.to_string(),
        number(record.selected),
        of_shown(record.avoided),
        of_shown(record.unknown),
        number(record.recurred),
        number(record.streak),
    ]
}

fn list(heads: &[Revision], context: &Context) -> Result<()> {
    let Some(first) = heads.first() else {
        say!("There are no lessons yet. Approving an item makes one.");
        return context.hint("inbox list");
    };
    let rows = heads.iter().map(|head| {
        let advice =
            if head.content.retired { "(retired)".to_owned() } else { head.content.advice.clone() };
        [record_cells(&head.lesson, &head.record), vec![advice]].concat()
    });
    table(&[&RECORD_TITLES[..], &["Advice*"]].concat(), rows)?;
    context.hint(&format!("lessons show {}", shell_word(&first.lesson.lesson)))
}

fn show(
    Revision { lesson, record, holdout, published_at, reviewer, content }: &Revision,
) -> Result<()> {
    heading(&format!("{lesson}{}", if content.retired { " (retired)" } else { "" }))?;
    terminal::block(&content.advice)?;
    let by = reviewer.as_ref().map(|reviewer| format!(" by {reviewer}")).unwrap_or_default();
    let record = [
        ("Published", format!("{}{by}", published_at.day())),
        (
            "Shown",
            format!(
                "to {}: {} avoided, {} unknown",
                count(record.selected, "run"),
                number(record.avoided),
                number(record.unknown)
            ),
        ),
        (
            "Recurred",
            format!(
                "in {}, {} since it was last avoided",
                count(record.recurred, "run"),
                number(record.streak)
            ),
        ),
        (
            "Not shown",
            format!(
                "{} hit the failure with the lesson left out, {} with it withheld",
                count(record.missed, "run"),
                number(record.withheld)
            ),
        ),
        (
            "Holdout",
            holdout
                .map(|found| format!("{}. {}", found.effect, comparison(&found)))
                .unwrap_or_default(),
        ),
    ];
    facts(describe(content).into_iter().chain(record))
}
