//! What the hook notes and answers at each moment of a turn.

use anyhow::Result;
use serde_json::{Value, json};
use thrice_desk::{
    brief::GetBrief,
    guard::{AskGuard, GuardAnswer, GuardDecision, OpenEpisode, ReportCall, RestartHost},
    random_hex,
};
use thrice_events::{Scope, Step, Time, clean::clean};
use thrice_importers::hook::{Entry, Moment, Payload, Prompt};
use thrice_recorder::Content;

use super::{
    Manner, send,
    spool::{Journal, Spool},
};
use crate::{context::Context, terminal::shell_word};

/// Claude Code takes 10,000 characters.
const CONTEXT_BYTES_MAX: usize = 10_000;

/// A payload that is safely noted, and has yet to be answered.
pub struct Hearing<'a> {
    payload: &'a Payload,
    journal: Journal<'a>,
    step: Option<Step>,
}

impl<'a> Hearing<'a> {
    /// Needs neither database nor gateway, so that nothing is lost while they are away.
    pub fn note(payload: &'a Payload, spool: &'a Spool) -> Result<Self> {
        let (journal, now) = (spool.journal(payload), Time::now());
        let mut step = None;
        match payload.moment {
            Moment::UserPromptSubmit => {
                // An interrupted turn has no `Stop`.
                journal.abandon()?;
                spool.abandon_stale()?;
                journal.add(Entry::Prompt(Prompt::new(payload, now)))?;
            }
            Moment::PostToolUse | Moment::PostToolUseFailure => {
                let step = Box::new(step.insert(payload.step(now)).clone());
                journal.add(Entry::Call { id: payload.tool_use_id.clone(), step })?;
            }
            Moment::Stop | Moment::SubagentStop => journal.finish()?,
            Moment::SessionEnd => spool.abandon_session(&payload.session_id)?,
            Moment::SessionStart | Moment::PreToolUse | Moment::Other => {}
        }
        Ok(Self { payload, journal, step })
    }

    pub async fn answer(
        &self,
        manner: &Manner,
        scope: &Scope,
        context: &Context,
    ) -> Result<Option<Value>> {
        let Payload { moment, session_id: episode, prompt_id, agent_id, tool_use_id, .. } =
            self.payload;
        let (turn, task, call) = (prompt_id.clone(), agent_id.clone(), tool_use_id.clone());
        let text = match (moment, self.step.clone()) {
            (Moment::SessionStart, _) if self.payload.source.as_deref() == Some("resume") => {
                context.guard(scope, episode, RestartHost {}).await?.text
            }
            (Moment::UserPromptSubmit, _) => {
                let turn = turn.map_or_else(|| random_hex::<8>().parse(), Ok)?;
                context.guard(scope, episode, OpenEpisode { turn }).await?;
                self.brief(manner, scope, context).await?
            }
            (Moment::PreToolUse, _) => {
                let Step { tool, command, target, input, .. } = self.payload.call();
                let enforce = manner.enforce;
                let ask = AskGuard {
                    turn,
                    task,
                    call,
                    tool,
                    command,
                    target,
                    input,
                    enforce,
                    reserve: false,
                };
                let answer = context.guard(scope, episode, ask).await?;
                if answer.decision == GuardDecision::Deny {
                    return Ok(Some(self.denial(answer, scope, context)));
                }
                answer.text
            }
            (_, Some(step)) => {
                context.guard(scope, episode, ReportCall { turn, task, call, step }).await?.text
            }
            _ => String::new(),
        };
        // Never `allow`: that would skip the user's own permission prompt.
        Ok((!text.is_empty()).then(|| {
            let text = clean(text.trim_end(), CONTEXT_BYTES_MAX);
            json!({"hookSpecificOutput": {"hookEventName": moment.to_string(), "additionalContext": text}})
        }))
    }

    async fn brief(&self, manner: &Manner, scope: &Scope, context: &Context) -> Result<String> {
        let request = GetBrief {
            plan: self.payload.prompt.clone(),
            policy: manner.policy(),
            ..GetBrief::default()
        };
        let brief = context.ask(scope, &request).await?;
        if let Some(handoff) = brief.handoff {
            send::deliver(
                vec![Content::of_json(handoff.to_string().as_bytes(), scope)],
                scope,
                context,
            )
            .await?;
            // Only now is it certain that the agent gets the text.
            self.journal.add(Entry::Handoff(serde_json::from_value(handoff["id"].clone())?))?;
        }
        Ok(brief.text)
    }

    fn denial(&self, answer: GuardAnswer, scope: &Scope, context: &Context) -> Value {
        let mut denial = json!({"hookSpecificOutput": {
            "hookEventName": self.payload.moment.to_string(),
            "permissionDecision": "deny",
            "permissionDecisionReason": clean(answer.text.trim_end(), CONTEXT_BYTES_MAX),
        }});
        // For the user's eyes alone: an agent must not be shown how to grant itself a call.
        if let Some(operation) = answer.operation.filter(|_| answer.stopped.is_none()) {
            let task = self
                .payload
                .agent_id
                .as_ref()
                .map(|task| format!(" --task {}", shell_word(task.as_str())));
            let grant = format!(
                "grant {} {operation}{}",
                shell_word(self.payload.session_id.as_str()),
                task.unwrap_or_default()
            );
            let line = context.command_line(&grant, Some(scope));
            denial["systemMessage"] =
                format!("Thrice stopped a call that keeps failing. To allow it: {line}").into();
        }
        denial
    }
}
