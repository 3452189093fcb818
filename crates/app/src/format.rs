//! Figures, items and lessons as people read them, the same in the terminal and on the pages.

use thrice_events::{Lesson, Subject, Surface, Trigger, Usage, Usd, Verify};
use thrice_rules::holdout::{Comparison, Difference};
use thrice_rules::{
    Waste,
    backtest::{Backtest, FailureRate},
    pattern::Pattern,
    review::{Item, ItemKind, ItemState},
};

use crate::backtest::BeforeAndAfter;

/// `1234567` gives `1,234,567`.
pub fn number(value: i64) -> String {
    let digits = value.unsigned_abs().to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{}{}", if value < 0 { "-" } else { "" }, groups.join(","))
}

/// `noun` must take a plain `s`.
pub fn count(value: i64, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

pub fn share(part: i64, whole: i64) -> String {
    format!("{} of {}", number(part), number(whole))
}

/// `whole` must not be zero.
pub fn percent(part: i64, whole: i64) -> String {
    format!("{}%", (100 * part + whole / 2) / whole)
}

/// A dash where no time is known to have been lost.
pub fn duration(duration_ms: i64) -> String {
    match (duration_ms + 500) / 1000 {
        _ if duration_ms == 0 => "–".to_owned(),
        0 => "<1s".to_owned(),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", number(seconds / 3600), seconds % 3600 / 60),
    }
}

pub fn dollars(usd: Usd) -> String {
    match (usd.dollars() * 100.0).round() as i64 {
        0 if usd.0 > 0 => "<$0.01".to_owned(),
        cents => format!("${}.{:02}", number(cents / 100), cents % 100),
    }
}

/// Each measure of a loss that is known, as in `12 steps, 48,000 tokens, $0.31, 2m 05s`.
pub fn waste(Waste { steps, tokens, usd }: Waste, wasted_ms: i64) -> String {
    let parts = [
        (steps, count(steps, "step")),
        (tokens, count(tokens, "token")),
        (usd.0, dollars(usd)),
        (wasted_ms, duration(wasted_ms)),
    ];
    Vec::from_iter(parts.into_iter().filter(|(amount, _)| *amount > 0).map(|(_, text)| text))
        .join(", ")
}

/// For a column: the money if it is known, else the steps, and then the time.
pub fn waste_briefly(Waste { steps, usd, .. }: Waste, wasted_ms: i64) -> String {
    let shown = Waste { steps: if usd.0 > 0 { 0 } else { steps }, tokens: 0, usd };
    Some(waste(shown, wasted_ms)).filter(|text| !text.is_empty()).unwrap_or_else(|| duration(0))
}

/// Empty if nothing is known.
pub fn usage(usage: Usage) -> String {
    let cached = usage
        .cached_tokens
        .filter(|tokens| *tokens > 0)
        .map(|tokens| format!(" ({} cached)", number(tokens)));
    let [input, output] =
        [usage.input_tokens, usage.output_tokens].map(|tokens| number(tokens.unwrap_or(0)));
    let tokens = (usage.tokens() > 0)
        .then(|| format!("{input} tokens in{}, {output} out", cached.unwrap_or_default()));
    Vec::from_iter(usage.cost_usd.map(dollars).into_iter().chain(tokens)).join("; ")
}

pub fn kind(kind: ItemKind) -> &'static str {
    match kind {
        ItemKind::NewPattern => "new pattern",
        ItemKind::ReviseLesson => "revise lesson",
        ItemKind::Repair => "repair",
        ItemKind::Overlap => "overlap",
        ItemKind::Proposal => "proposal",
    }
}

/// Why the item is in the inbox, in one sentence.
pub fn why(item: &Item) -> String {
    let lessons = item.lessons.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ");
    let runs = count(item.count, "run");
    match (item.kind, &item.subject) {
        _ if item.state != ItemState::Pending => {
            format!("{runs} counted towards this item before it was {}.", item.state)
        }
        (_, Subject::Recall(_)) => format!(
            "{runs} hit this failure, and their briefs had left out {lessons}, or it came too late. Give it triggers, or let it intercept."
        ),
        (ItemKind::NewPattern, _) if item.regression => {
            format!("This was resolved once, and has come back in {runs}. No lesson covers it.")
        }
        (ItemKind::NewPattern, _) if !item.variants.is_empty() => {
            format!(
                "{runs} hit this family of failures, which differ in one name. No lesson covers it."
            )
        }
        (ItemKind::NewPattern, _) if item.sort.is_other_trouble() => {
            format!("{runs} had this trouble, and no lesson covers it.")
        }
        (ItemKind::NewPattern, _) => format!("{runs} hit this failure, and no lesson covers it."),
        (ItemKind::ReviseLesson, _) => format!(
            "{runs} hit this failure although {lessons} covers it. The advice may need to change."
        ),
        (ItemKind::Repair, _) => {
            let surface = item.surface.unwrap_or_default().to_string().replace('_', " ");
            format!(
                "{runs} hit this failure although {lessons} covers it. The lesson says that the repair lies in the {surface}."
            )
        }
        (ItemKind::Overlap, _) => format!(
            "{lessons} all fit this failure, so {runs} counted for none of them. Retire or narrow all but one."
        ),
        (ItemKind::Proposal, _) => {
            format!("An agent proposes {lessons}, and {runs} show the failure.")
        }
    }
}

/// What would show a failure avoided.
pub fn proof(Verify { condition, check, command }: &Verify) -> String {
    let [condition, check] = [condition, check].map(|text| text.as_deref().unwrap_or_default());
    match command {
        Some(command) => format!("`{command}` succeeds"),
        None => format!("\"{condition}\" is observed and check \"{check}\" passes"),
    }
}

pub fn trigger(Trigger { command, tool, path }: &Trigger) -> String {
    let parts = [("the command", command), ("the tool", tool), ("the path", path)];
    let given =
        parts.iter().filter_map(|(kind, name)| Some(format!("{kind} `{}`", name.as_ref()?)));
    Vec::from_iter(given).join(" with ")
}

/// What would have happened in past runs, in a sentence or two.
pub fn backtest(found: &Backtest) -> String {
    let Backtest { hit, in_time, others, needless, triggered_by_the_failing_call: late, .. } =
        *found;
    let mut text = if hit == 0 {
        format!("No run hit it; given to {} of the {}.", number(needless), count(others, "run"))
    } else if others == 0 {
        format!("In time for {} of the {} that hit it.", number(in_time), count(hit, "run"))
    } else {
        format!(
            "In time for {} of the {} that hit it; also given to {} of the {} that did not.",
            number(in_time),
            count(hit, "run"),
            number(needless),
            number(others)
        )
    };
    if found.at_start {
        text += " Every task gets it at its start.";
    } else if late > 0 {
        text += &format!(
            " In {} it comes with the failing call itself, which is in time for a hook only with intercept.",
            count(late, "run")
        );
    }
    text + if found.is_sample { " Only the newest runs were replayed." } else { "" }
}

pub fn before_and_after(BeforeAndAfter { before, after }: &BeforeAndAfter) -> String {
    let rate = |&FailureRate { attempted, hit }: &FailureRate| {
        (attempted > 0).then(|| format!("{} ({})", share(hit, attempted), percent(hit, attempted)))
    };
    let rates = match (rate(before), rate(after)) {
        (Some(before), Some(after)) => {
            format!("{before} failed before the lesson and {after} since.")
        }
        (Some(before), None) => {
            format!("{before} failed before the lesson. None has attempted it since.")
        }
        (None, Some(after)) => {
            format!("{after} failed since the lesson. None attempted it before.")
        }
        (None, None) => return "No run has attempted its work.".to_owned(),
    };
    format!(
        "Of the runs that attempted its work, {rates} This is no proof of cause; a holdout can give that."
    )
}

pub const SURFACES: [(Surface, &str); 4] = [
    (Surface::ExperienceContent, "this advice"),
    (Surface::WorkingState, "the agent's working state"),
    (Surface::RecallPolicy, "how lessons are chosen"),
    (Surface::AcceptanceCheck, "the acceptance check"),
];

/// All of a lesson but its name and its advice.
pub fn describe(lesson: &Lesson) -> Vec<(&'static str, String)> {
    let text = |text: &Option<String>| text.clone().unwrap_or_default();
    let proof = lesson.verify.as_ref().map_or_else(
        || "none, so no run can count as having avoided the failure".to_owned(),
        proof,
    );
    let mut facts = vec![
        ("Title", text(&lesson.title)),
        ("Situation", text(&lesson.situation)),
        ("Symptom", text(&lesson.symptom)),
        ("Cue", text(&lesson.cue)),
    ];
    facts.extend(lesson.always.then(|| ("Given", "to every task, at its start".to_owned())));
    facts.extend(lesson.triggers.iter().map(|one| ("Trigger", trigger(one))));
    facts.extend(
        lesson.intercept.then(|| {
            ("Intercept", "the first such call in a conversation is held back".to_owned())
        }),
    );
    facts.extend(lesson.preventive_checks.iter().map(|check| ("Check first", check.clone())));
    facts.extend(
        lesson.examples.iter().map(|example| ("Fits", Pattern::of_example(example).template)),
    );
    facts.push(("Proof", proof));
    let surface = SURFACES.iter().find(|(surface, _)| *surface == lesson.surface);
    facts.extend(surface.map(|(_, words)| ("If it fails", format!("repair {words}"))));
    facts
}

/// A command on one line. A script is known by its first line and its last.
pub fn gist(command: &str) -> String {
    const BYTES_MAX: usize = 200;
    let mut lines = command.trim().lines();
    let ends =
        [lines.next(), lines.next_back()].into_iter().flatten().collect::<Vec<_>>().join(" … ");
    if ends.len() > BYTES_MAX {
        format!("{}…", &ends[..ends.floor_char_boundary(BYTES_MAX)])
    } else {
        ends
    }
}

/// The figures behind a holdout's finding.
pub fn comparison(Comparison { arms, difference, .. }: &Comparison) -> String {
    let [shown, withheld] = [arms.shown, arms.withheld]
        .map(|arm| format!("{} of {}", number(arm.hit), count(arm.tasks, "task")));
    let change = difference.map(|Difference { estimate, low, high }| {
        let [estimate, low, high] =
            [estimate, low, high].map(|share| format!("{:+.1}", 100.0 * share));
        format!(": {estimate} points (95% interval {low} to {high})")
    });
    format!(
        "The failure hit {shown} with the lesson and {withheld} without it{}.",
        change.unwrap_or_default()
    )
}

/// Quoted for a POSIX shell, unless it is plain.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty()
        && text
            .chars()
            .all(|character| character.is_alphanumeric() || "_-./:@=".contains(character));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

pub const SUGGEST_INTERCEPT: &str =
    "This work nearly always fails, so it is worth holding back the first such call.";
pub const EVERYDAY_NOISE: &str = "Everyday noise, which a lesson seldom prevents";
pub const RUNS_ERASED: &str = "The text of these runs has been erased. Only their counts and the failure's template are left.";
