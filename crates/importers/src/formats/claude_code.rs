//! Claude Code's transcripts: one outcome for each finished turn.

use serde_json::Value;
use thrice_events::{Rejection, Step, StepStatus, Time};

use super::Reader;
use crate::{
    call::{self, list, text, time, word},
    hook::mark,
    run::Run,
    transcript::{Calls, Turn},
};

pub(crate) const AGENT: &str = "claude-code";

#[derive(Default)]
pub(crate) struct Transcript {
    pub turn: Option<Turn>,
    /// Whether the turn is a sub-agent's, in a file of its own. Inline, its steps are the turn's.
    is_sub_agents: bool,
}

/// The `tool_use` and `tool_result` blocks of a message in Claude's API. Returns whether it had any.
pub(super) fn take_blocks(content: &Value, at: Option<Time>, calls: &mut Calls) -> bool {
    let blocks = list(content)
        .iter()
        .filter(|block| block["type"] == "tool_use" || block["type"] == "tool_result");
    for block in blocks.clone() {
        if let Some(tool) = block["name"].as_str() {
            calls.begin(
                block["id"].as_str().unwrap_or_default(),
                Step { at, ..call::step(tool, &block["input"]) },
            );
        } else if let Some(index) =
            calls.close(block["tool_use_id"].as_str().unwrap_or_default(), at)
        {
            let (step, output) = (&mut calls.steps[index], text(&block["content"]));
            match block["is_error"].as_bool() {
                Some(true) => call::end_flagged(step, &output),
                // It has only been started, so it proves nothing.
                _ if output.starts_with("Command running in background") => {
                    call::end(step, StepStatus::Unknown, &output)
                }
                _ => call::end(step, StepStatus::Ok, &output),
            }
        }
    }
    blocks.count() > 0
}

impl Reader for Transcript {
    fn take(&mut self, record: &Value, line: i64, runs: &mut Vec<Run>) -> Result<(), Rejection> {
        let (message, at) = (&record["message"], time(&record["timestamp"]));
        let (is_user, is_sidechain) = (record["type"] == "user", record["isSidechain"] == true);
        if !is_user && record["type"] != "assistant" {
            // `claude -p` closes its stream with a result.
            self.turn.iter_mut().for_each(|turn| turn.is_at_rest |= record["type"] == "result");
            return Ok(());
        }
        let is_own = self.turn.is_none() || is_sidechain == self.is_sub_agents || !is_sidechain;
        let said = text(&message["content"]);
        let is_interruption = is_user && said.starts_with("[Request interrupted");
        let is_result =
            list(&message["content"]).iter().any(|block| block["type"] == "tool_result");
        let is_aside = record["isMeta"] == true
            || record["isCompactSummary"] == true
            || is_result
            || is_interruption;
        if self.turn.is_none() || (is_user && is_own && !is_aside) {
            let id = word(&record["uuid"]).ok_or_else(|| {
                Rejection::invalid("`uuid` is missing; check the file and --format")
            })?;
            let prompt = if is_user && !is_aside { said.clone() } else { String::new() };
            let next = Turn {
                id,
                line,
                began: at,
                conversation: word(&record["sessionId"]).or_else(|| word(&record["session_id"])),
                prompt,
                ..Turn::default()
            };
            runs.extend(self.turn.replace(next).and_then(|turn| turn.into_run(AGENT)));
            self.is_sub_agents = is_sidechain;
        }
        let Some(turn) = &mut self.turn else { return Ok(()) };
        let had_blocks = take_blocks(&message["content"], at, &mut turn.calls);
        // A sub-agent's records repeat the id of its parent's prompt.
        let prompt_id = record["promptId"].as_str().filter(|_| !is_sidechain && !is_result);
        let call_ids = list(&message["content"]).iter().filter_map(|block| block["id"].as_str());
        let session = turn.conversation.as_deref().unwrap_or_default();
        turn.marks.extend(prompt_id.into_iter().chain(call_ids).map(|id| mark(session, id)));
        // Claude Code writes its own notices as replies of this model.
        let model = word(&message["model"]).filter(|model| model != "<synthetic>");
        if is_own && !is_user && message["model"] != "<synthetic>" {
            turn.has_reply = true;
            turn.model = turn.model.take().or(model);
            turn.is_at_rest =
                !had_blocks && !said.is_empty() && message["stop_reason"] != "tool_use";
        } else if is_own && is_interruption {
            (turn.is_cancelled, turn.is_at_rest) = (true, true);
        } else if had_blocks {
            turn.is_at_rest = false;
        }
        Ok(())
    }

    fn finish(&mut self, runs: &mut Vec<Run>) {
        runs.extend(
            self.turn.take().filter(|turn| turn.is_at_rest).and_then(|turn| turn.into_run(AGENT)),
        );
    }
}
