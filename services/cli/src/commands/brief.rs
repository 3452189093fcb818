//! `thrice brief`

use anyhow::Result;
use thrice_desk::{brief::GetBrief, words::count};
use thrice_events::clean::visible;

use crate::{
    context::Context,
    terminal::{complain, say},
};

/// Standard output is the text alone, so that it can go into a prompt as it is.
pub async fn run(request: GetBrief, context: &Context) -> Result<()> {
    let scope = context.agents_scope().await?;
    context.print(&context.ask(&scope, &request).await?, |brief| {
        if !brief.text.is_empty() {
            say!("{}", visible(brief.text.trim_end()));
        }
        if brief.left_out > 0 {
            let lessons = count(brief.left_out as i64, "relevant lesson");
            complain("note", &format!("{lessons} did not fit; raise --max-bytes"));
        } else if brief.text.is_empty() {
            complain("note", &format!("no lesson of scope {scope} applies"));
        }
        Ok(())
    })
}
