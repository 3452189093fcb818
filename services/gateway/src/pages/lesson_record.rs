//! One revision of a lesson: what it says, what it changed and how it has done.

use maud::{Markup, html};
use similar::{ChangeTag, TextDiff};
use thrice_app::{
    format::{comparison, count, describe, number},
    lessons::Revision,
};
use thrice_rules::{holdout::Effect, totals::RevisionTotals};

use super::parts::{badge, tile, when};
use super::request::ScopeView;

/// Each run that was shown a lesson avoided the failure, hit it again, or gave no sign of either.
pub(super) fn recurred_when_shown(record: &RevisionTotals) -> i64 {
    record.selected - record.avoided - record.unknown
}

/// Its brief left the lesson out, or it names no brief.
pub(super) fn hit_when_not_shown(record: &RevisionTotals) -> i64 {
    record.missed + record.withheld + record.recurred - recurred_when_shown(record)
}

pub(super) fn card(
    view: &ScopeView,
    revision: &Revision,
    before: Option<&Revision>,
    runs: i64,
) -> Markup {
    let Revision { lesson, published_at, reviewer, content, .. } = revision;
    let was_retired = before.is_some_and(|before| before.content.retired);
    let (now, was) = (describe(content), before.map(|before| describe(&before.content)));
    let mut labels: Vec<&str> = Vec::new();
    for (label, _) in now.iter().chain(was.iter().flatten()).filter(|(_, text)| !text.is_empty()) {
        labels.extend((!labels.contains(label)).then_some(*label));
    }
    let text = |facts: &[(&str, String)], label: &str| {
        facts
            .iter()
            .filter(|(found, _)| *found == label)
            .map(|(_, text)| text.as_str())
            .collect::<Vec<_>>()
            .join("\n")
    };
    html! {
        section.card.revision {
            h2 {
                "Revision " (lesson.revision) " "
                @if content.retired { (badge("plain", "retired")) " " } @else if was_retired { (badge("good", "brought back")) " " }
                span.muted { (when(*published_at)) @if let Some(reviewer) = reviewer { ", by " (view.display_name(reviewer)) } }
            }
            p.prose.advice { (content.advice) }
            @if content.retired { p.muted { "This revision retired the lesson. It is given to no agent, and fits no failure." } }
            @else { (record(revision, runs)) }
            dl.facts {
                @if let Some(before) = before.filter(|before| before.content.advice != content.advice) {
                    dt { "Advice changed" } dd.prose { (difference(Some(&before.content.advice), &content.advice)) }
                }
                @for label in labels { dt { (label) } dd.prose { (difference(was.as_ref().map(|was| text(was, label)).as_deref(), &text(&now, label))) } }
            }
        }
    }
}

fn record(Revision { record, holdout, .. }: &Revision, runs: i64) -> Markup {
    let of_all = format!("of all {}", count(runs, "run"));
    let of_shown = format!("of {} shown it", count(record.selected, "run"));
    let unbriefed = record.recurred - recurred_when_shown(record);
    html! {
        dl.tiles {
            (tile("Shown", &number(record.selected), &of_all))
            (tile("Avoided", &number(record.avoided), &of_shown))
            (tile("Recurred", &number(recurred_when_shown(record)), &of_shown))
            (tile("Unknown", &number(record.unknown), &of_shown))
            (tile("Hit, but not shown", &number(hit_when_not_shown(record)), &of_all))
        }
        p.muted {
            "Avoided, recurred and unknown add up to shown. A run is unknown if it neither hit the failure nor gave the proof."
            @if unbriefed > 0 {
                " Hit, but not shown, includes " (count(unbriefed, "run")) " with no record of a brief. Those count towards revising the lesson, so the CSV and the API give "
                (number(record.recurred)) " as recurred."
            }
        }
        @match holdout {
            Some(found) => p { (effect(found.effect)) " " (comparison(found)) },
            None => p.muted { "No task has run under a holdout, so these figures do not show what the lesson caused." },
        }
    }
}

pub(super) fn effect(effect: Effect) -> Markup {
    let tone = match effect {
        Effect::Helps => "good",
        Effect::Hurts => "bad",
        Effect::TooEarly => "plain",
    };
    badge(tone, &effect.to_string())
}

/// `now`, with the words that were taken out of `before` and put in.
fn difference(before: Option<&str>, now: &str) -> Markup {
    let changes = TextDiff::from_words(before.unwrap_or(now), now);
    // Texts with little in common read better whole than shredded.
    if let Some(before) = before.filter(|_| changes.ratio() < 0.6) {
        return html! { del { (before) } @if !before.is_empty() { "\n" } ins { (now) } };
    }
    html! {
        @for change in changes.iter_all_changes() {
            @match change.tag() {
                ChangeTag::Equal => (change.value()),
                ChangeTag::Delete => del { (change.value()) },
                ChangeTag::Insert => ins { (change.value()) },
            }
        }
    }
}
