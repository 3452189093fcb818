//! `thrice inbox show`

use anyhow::Result;
use console::style;
use thrice_app::{
    evidence::Occurrence,
    format::{self, RUNS_ERASED, count, gist, number, share},
    item::ItemDetail,
    patterns::PatternRow,
    preview::Preview,
};
use thrice_events::Lesson;
use thrice_rules::{fixes::Move, review::ItemKind};

use super::ownership;
use crate::{
    context::Context,
    terminal::{block, fields, heading, one_line, outln, table},
};

pub(crate) fn show(detail: &ItemDetail, context: &Context) -> Result<()> {
    let item = &detail.item;
    outln!("{}\n{}\n", style(one_line(&item.title)).bold(), one_line(&format::why(item)));
    let ended = [
        item.reviewer.as_ref().map(|reviewer| format!(" by {reviewer}")),
        item.reason.as_ref().map(|reason| format!(": {reason}")),
    ];
    let mut lines = vec![
        (
            "Item",
            format!(
                "{} ({}), {}{}",
                item.id,
                format::kind(item.kind),
                item.state,
                ended.into_iter().flatten().collect::<String>()
            ),
        ),
        ("Assignee", item.assignee.clone().unwrap_or_default()),
        ("Subject", item.subject.to_string()),
        ("Priority", format!("{}. {}", detail.priority.priority, detail.priority.priority_reason)),
    ];
    if let Some(totals) = detail.pattern.as_ref().map(|pattern| &pattern.totals) {
        let (impact, first, last) =
            (totals.impact, totals.first_seen.day(), totals.last_seen.day());
        lines.push((
            "Seen",
            format!(
                "in {} runs, {}, from {first} to {last}",
                share(impact.runs, detail.outcomes),
                count(impact.occurrences, "time")
            ),
        ));
        lines.push(("Wasted", format::waste(detail.waste, impact.wasted_ms)));
    }
    if !detail.heads.is_empty() && !item.lessons.is_empty() {
        let shown = detail.runs.iter().filter(|run| run.shown_lesson).count();
        lines.push((
            "Shown",
            format!(
                "{} runs below had been given the lesson",
                share(shown as i64, detail.runs.len() as i64)
            ),
        ));
    }
    fields(lines)?;

    if let Some(latest) = detail.runs.last() {
        heading("What failed")?;
        block(&format!("$ {}\n{}", gist(&latest.what), latest.excerpt))?;
    }
    heading(if item.count > detail.runs.len() as i64 {
        "The first and the latest runs"
    } else {
        "Runs"
    })?;
    if detail.runs.is_empty() {
        block(RUNS_ERASED)?;
    } else {
        table(
            &["Run*", "Where", "Day", "Recovered", "What ran*"],
            detail.runs.iter().map(run_cells),
        )?;
    }
    show_fixes(detail)?;
    show_patterns("Variants", &detail.variant_patterns)?;
    show_patterns("Related patterns (add one with --with)", &detail.related)?;
    ownership::show_history(detail)?;
    let Some((draft, preview)) = detail.draft.as_ref().zip(detail.preview.as_ref()) else {
        return Ok(());
    };
    show_draft(draft, preview)?;
    context.hint(&format!(
        "inbox approve {:.8}{}",
        item.id,
        if item.kind == ItemKind::Proposal { "" } else { " --advice \"…\"" }
    ))
}

fn show_patterns(title: &str, patterns: &[PatternRow]) -> Result<()> {
    if patterns.is_empty() {
        return Ok(());
    }
    heading(title)?;
    let cells = |PatternRow { id, totals, .. }: &PatternRow| {
        vec![id.to_string(), number(totals.impact.runs), totals.template.clone()]
    };
    table(&["Pattern", ">Runs", "Template*"], patterns.iter().map(cells))
}

fn run_cells(run: &Occurrence) -> Vec<String> {
    vec![
        run.outcome.to_string(),
        run.item.to_string(),
        run.at.day(),
        if run.recovered { "yes" } else { "no" }.to_owned(),
        gist(&run.what),
    ]
}

fn show_fixes(ItemDetail { fixes, .. }: &ItemDetail) -> Result<()> {
    let show = |title: String, moves: &[Move]| {
        if moves.is_empty() {
            return Ok(());
        }
        heading(&title)?;
        table(
            &[">Runs", "Work*", "For example*"],
            moves
                .iter()
                .map(|found| vec![number(found.runs), found.work.clone(), gist(&found.example)]),
        )
    };
    show(
        format!("What fixed it ({} runs recovered)", share(fixes.recovered, fixes.runs)),
        &fixes.between,
    )?;
    show(
        format!(
            "What worked next ({} runs did not recover)",
            share(fixes.runs - fixes.recovered, fixes.runs)
        ),
        &fixes.instead,
    )
}

fn show_draft(draft: &Lesson, preview: &Preview) -> Result<()> {
    heading(&format!("Draft lesson {}", draft.reference()))?;
    let advice = if draft.advice.is_empty() { "(yours to write)" } else { &draft.advice };
    let mut lines = vec![("Advice", advice.to_owned())];
    lines.extend(
        format::describe(draft)
            .into_iter()
            .filter(|(label, _)| !matches!(*label, "Title" | "Symptom" | "Fits")),
    );
    lines.extend(preview.patterns.iter().map(|found| {
        (
            "Matches",
            format!(
                "{}: {}",
                count(found.totals.impact.runs, "recorded run"),
                found.totals.template
            ),
        )
    }));
    lines.extend(
        preview
            .cue_runs
            .map(|runs| ("Matches", format!("{} by its cue", count(runs, "recent run")))),
    );
    lines.push(("Backtest", format::backtest(&preview.backtest)));
    lines.extend(preview.suggests_intercept.then(|| {
        (
            "Suggestion",
            format!("{} For that, approve it with --intercept.", format::SUGGEST_INTERCEPT),
        )
    }));
    lines.extend(preview.warnings().into_iter().map(|warning| ("Warning", warning)));
    fields(lines)
}
