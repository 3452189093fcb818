//! A lesson as a form, and back.

use maud::{Markup, html};
use thrice_app::{
    Error, Result,
    commands::{CommandResult, Publish},
    format::{SURFACES, count},
    lesson_checks::cleaned,
    patterns::PatternRow,
};
use thrice_events::{Digest, Lesson, ShortId, Trigger, Verify};
use thrice_rules::pattern::Pattern;

use super::{
    parts::{notice, sentence},
    request::{Fields, PageResult, ScopeView},
};
use crate::Problem;

/// What the form calls the fields that the app's messages name.
const FIELDS: [(&str, &str); 8] = [
    ("`lesson.advice`", "the advice"),
    ("`lesson.id`", "the name"),
    ("`lesson.cue`", "the cue"),
    ("`lesson.triggers`", "the list of triggers"),
    ("`lesson.intercept`", "intercepting"),
    ("`lesson.verify.command`", "the proof"),
    ("`examples`", "examples ticked"),
    ("set `always`", "tick \"Give it to every task\""),
];

pub(super) struct Draft {
    /// With every example, ticked or not.
    edited: Lesson,
    unticked: Vec<usize>,
    /// Related patterns that are ticked.
    pub with: Vec<ShortId>,
    pub reason: String,
    /// The digest of the masked or clipped texts that the reviewer has agreed to.
    pub as_shown: String,
    /// The revision that it would follow.
    replaces: Option<Lesson>,
    /// It has been moved behind a revision that came while it was written.
    has_followed: bool,
}

impl Draft {
    pub(super) fn of(lesson: Lesson) -> Self {
        Self {
            // Retiring is an action of its own, so what a form publishes is in use.
            edited: Lesson { retired: false, ..lesson },
            unticked: Vec::new(),
            with: Vec::new(),
            reason: String::new(),
            as_shown: String::new(),
            replaces: None,
            has_followed: false,
        }
    }

    /// What has no field travels in `base`, so that the form stands on its own. `None` if it has none.
    pub(super) fn read(form: &Fields) -> Option<Self> {
        let base: Lesson = serde_json::from_str(form.text("base")).ok()?;
        let by_command = form
            .filled("proof")
            .map(|command| Verify { command: Some(command), ..Verify::default() });
        let triggers = Vec::from_iter(form.text("triggers").lines().filter_map(read_trigger));
        let edited = Lesson {
            always: form.filled("always").is_some(),
            intercept: form.filled("intercept").is_some(),
            triggers,
            id: form.filled("id").unwrap_or(base.id),
            advice: form.filled("advice").unwrap_or_default(),
            title: form.filled("title"),
            situation: form.filled("situation"),
            symptom: form.filled("symptom"),
            preventive_checks: form
                .text("checks")
                .lines()
                .map(str::trim)
                .filter(|check| !check.is_empty())
                .map(str::to_owned)
                .collect(),
            cue: form.filled("cue"),
            surface: SURFACES
                .iter()
                .map(|(surface, _)| *surface)
                .find(|surface| surface.to_string() == form.text("surface"))
                .unwrap_or(base.surface),
            verify: by_command.or(base.verify.filter(|verify| verify.command.is_none())),
            ..base
        };
        let unticked = (0..edited.examples.len())
            .filter(|index| !form.all("example").any(|ticked| ticked == index.to_string()))
            .collect();
        Some(Self {
            unticked,
            with: form.all("with").filter_map(|id| id.parse().ok()).collect(),
            reason: form.text("reason").to_owned(),
            as_shown: form.text("as_shown").to_owned(),
            ..Self::of(edited)
        })
    }

    pub(super) fn lesson(&self) -> Lesson {
        let ticked = self
            .edited
            .examples
            .iter()
            .enumerate()
            .filter(|(index, _)| !self.unticked.contains(index));
        Lesson {
            examples: ticked.map(|(_, example)| example.clone()).collect(),
            ..self.edited.clone()
        }
    }

    pub(super) fn is_blank(&self) -> bool {
        self.edited.advice.is_empty() && self.reason.trim().is_empty()
    }

    pub(super) fn with_ids(&self) -> Vec<String> {
        self.with.iter().map(ToString::to_string).collect()
    }

    /// Finds the revision that the draft would replace. After a lost race it becomes the next one,
    /// and keeps all that the winner covers. A new lesson does so only if it is among `rivals`:
    /// one whose name is merely taken should get another, and not replace a stranger.
    pub(super) async fn meet_head(
        &mut self,
        view: &ScopeView,
        has_lost: bool,
        rivals: &[Lesson],
    ) -> PageResult<()> {
        let lesson = &mut self.edited;
        let meets_rival = has_lost && rivals.iter().any(|rival| rival.id == lesson.id);
        if lesson.revision <= 1 && !meets_rival {
            return Ok(());
        }
        self.replaces = view.session.gateway.app.newest_revision(&view.scope, &lesson.id).await?;
        if let Some(head) = &self.replaces
            && has_lost
            && head.revision >= lesson.revision
        {
            let held =
                Vec::from_iter(lesson.examples.iter().map(|one| Pattern::of_example(one).id));
            let theirs = head.examples.iter();
            let theirs = theirs.filter(|one| !held.contains(&Pattern::of_example(one).id));
            lesson.examples.extend(theirs.cloned());
            for trigger in &head.triggers {
                if !lesson.triggers.contains(trigger) {
                    lesson.triggers.push(trigger.clone());
                }
            }
            lesson.revision = head.revision + 1;
            self.has_followed = true;
        }
        Ok(())
    }

    /// `None` if every text would be recorded as it is written.
    pub(super) fn digest_of_cleaned(&self) -> Option<String> {
        let changes = cleaned(&self.lesson());
        let digest = Digest::of_parts(changes.iter().map(|change| change.text.as_bytes()));
        (!changes.is_empty()).then(|| digest.short().to_string())
    }

    /// Refuses a lesson that would be masked or clipped, until the reviewer has seen how.
    pub(super) fn confirmed_lesson(&self) -> Result<Lesson> {
        if self.digest_of_cleaned().is_some_and(|digest| digest != self.as_shown) {
            return Err(Error::Invalid(
                "nothing was published, because part of the lesson would be masked or cut; read it in the preview, then change it or tick \"Publish it as shown\"".to_owned(),
            ));
        }
        Ok(self.lesson())
    }

    pub(super) async fn publish(&self, view: &ScopeView, form: &Fields) -> Result<CommandResult> {
        let (lesson, request_id) = (self.confirmed_lesson()?, form.filled("request_id"));
        view.command(&Publish { lesson, with: self.with_ids(), request_id }).await
    }

    fn what_it_replaces(&self, view: &ScopeView) -> Markup {
        let Some(head) = &self.replaces else { return html! {} };
        let link = html! { a href=(view.link_to("lessons", &head.id)) { (head.reference()) } };
        html! {
            @if head.retired {
                (notice("warn", &html! { (link) " is retired. Publishing this brings the lesson back into use." }))
            } @else if self.has_followed {
                (notice("warn", &html! { "Publishing this replaces the text of " (link) ". Its patterns and triggers have been added to yours below." }))
            }
        }
    }

    pub(super) fn fields(&self, view: &ScopeView, related: &[PatternRow]) -> Markup {
        let lesson = &self.edited;
        let line = |label: &str, name: &str, value: &Option<String>| html! { label { (label) input name=(name) value=[value]; } };
        let text = |label: &str, name: &str, value: &str| html! { label { (label) textarea name=(name) rows="2" { (value) } } };
        let fits: Vec<Pattern> = lesson.examples.iter().map(Pattern::of_example).collect();
        html! {
            h2 { @if lesson.revision == 1 { "Draft lesson" } @else { "Revision " (lesson.revision) " of " (lesson.id) } }
            (self.what_it_replaces(view))
            input type="hidden" name="base" value=(serde_json::to_string(lesson).expect("a lesson is plain data"));
            label { "Advice" textarea name="advice" rows="4" required placeholder="What should an agent do, so that this does not happen?" { (lesson.advice) } }
            @if lesson.revision == 1 { label { "Name" input name="id" value=(lesson.id) required; } }
            (line("A run avoided the failure if this command succeeds", "proof", &lesson.verify.as_ref().and_then(|verify| verify.command.clone())))
            fieldset {
                legend { "It covers" }
                @for (index, pattern) in fits.iter().enumerate() {
                    label.tick { input type="checkbox" name="example" value=(index) checked[!self.unticked.contains(&index)]; code { (pattern.template) } }
                }
                @for other in related.iter().filter(|other| fits.iter().all(|pattern| pattern.id != other.id)) {
                    label.tick {
                        input type="checkbox" name="with" value=(other.id) checked[self.with.contains(&other.id)];
                        span { code { (other.totals.template) } " " span.muted { "related, " (count(other.totals.impact.runs, "run")) } }
                    }
                }
            }
            fieldset {
                legend { "When it is given" }
                (text("Triggers: before these calls, one a line: a command, tool:NAME, path:GLOB, or one of the first two and then path:GLOB", "triggers", &Vec::from_iter(lesson.triggers.iter().map(write_trigger)).join("\n")))
                label.tick { input type="checkbox" name="intercept" checked[lesson.intercept]; "Hold back the first such call in a conversation, with the advice as the reason" }
                label.tick { input type="checkbox" name="always" checked[lesson.always]; "Give it to every task, as a preference" }
            }
            details {
                summary { "More fields" }
                div.stack {
                    (line("Title", "title", &lesson.title))
                    (text("When it applies", "situation", lesson.situation.as_deref().unwrap_or_default()))
                    (text("Symptom", "symptom", lesson.symptom.as_deref().unwrap_or_default()))
                    (text("Checks to make first, one a line", "checks", &lesson.preventive_checks.join("\n")))
                    (line("Cue: a check's name or a key line that it also fits", "cue", &lesson.cue))
                    label { "If it keeps failing, repair"
                        select name="surface" { @for (surface, words) in SURFACES { option value=(surface) selected[surface == lesson.surface] { (words) } } }
                    }
                }
            }
        }
    }
}

/// Why a form was not carried out, in the form's own words.
pub(super) fn refusal(error: &Problem, has_typed: bool) -> Markup {
    let text =
        FIELDS.iter().fold(error.detail.clone(), |text, &(name, words)| text.replace(name, words));
    notice("bad", &html! { (sentence(&text)) @if has_typed { " What you typed is kept below." } })
}

fn write_trigger(Trigger { command, tool, path }: &Trigger) -> String {
    let parts = [("", command), ("tool:", tool), ("path:", path)];
    let given = parts.iter().filter_map(|(mark, text)| Some(format!("{mark}{}", text.as_ref()?)));
    Vec::from_iter(given).join(" ").replace('\n', "; ")
}

fn read_trigger(line: &str) -> Option<Trigger> {
    let line = format!(" {line}");
    let (call, path) = line.split_once(" path:").unwrap_or((&line, ""));
    let (command, tool) = call.trim().strip_prefix("tool:").map_or((call, ""), |tool| ("", tool));
    let [command, tool, path] = [command, tool, path]
        .map(|text| Some(text.trim().to_owned()).filter(|text| !text.is_empty()));
    Some(Trigger { command, tool, path }).filter(|trigger| *trigger != Trigger::default())
}
