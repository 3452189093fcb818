//! `thrice doctor`. It only reads.

mod figures;
mod fleet;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use thrice_desk::{Desk, words::count};
use thrice_events::Scope;
use thrice_store::progress;

use crate::{
    Ending,
    context::Context,
    terminal::{say, table},
};

/// More than a projector's batch: less may only be on its way.
const PROJECTOR_LAG_MAX: i64 = 20_000;

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Status {
    Ok,
    /// Figures may be less useful than they could be.
    Warning,
    /// Events are not, or may not be, getting through.
    Problem,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<Scope>,
    status: Status,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
}

impl Check {
    fn ok(name: &'static str, detail: impl Into<String>) -> Self {
        Self { name, scope: None, status: Status::Ok, detail: detail.into(), remedy: None }
    }

    fn unless(self, is_fault: bool, status: Status, remedy: &str) -> Self {
        if is_fault { Self { status, remedy: Some(remedy.to_owned()), ..self } } else { self }
    }

    /// Thrice's errors give their remedy after a semicolon.
    fn of_error(name: &'static str, status: Status, error: impl std::fmt::Display) -> Self {
        let message = format!("{error:#}");
        let (detail, remedy) =
            message.split_once("; ").unwrap_or((&message, "check the settings and the server"));
        Self::ok(name, detail).unless(true, status, remedy)
    }
}

pub async fn run(context: &Context) -> Result<Ending> {
    context.refuse_server()?;
    let desk = context.desk().await;
    let mut checks = vec![match &desk {
        Ok(_) => {
            Check::ok("database", format!("{} has the tables of this release", context.settings.db))
        }
        Err(error) => Check::of_error("database", Status::Problem, error),
    }];
    let desk = desk.ok();
    if let Some(kafka) = context.kafka()? {
        checks.push(fleet::keys(context.settings.review_keys.as_ref()));
        checks.extend(fleet::check(&kafka, desk).await);
    }
    if let Some(desk) = desk {
        checks.push(projector(desk).await?);
        checks.extend(figures::check(desk, &context.scopes_meant().await?).await?);
    }

    let tally = |status| checks.iter().filter(|check| check.status == status).count() as i64;
    let (problems, warnings) = (tally(Status::Problem), tally(Status::Warning));
    context.print(&json!({ "ok": problems == 0, "checks": checks }), |_| {
        let row = |check: &Check| {
            let detail = check
                .scope
                .as_ref()
                .map_or_else(|| check.detail.clone(), |scope| format!("{scope}: {}", check.detail));
            vec![
                check.status.to_string(),
                check.name.to_owned(),
                detail,
                check.remedy.clone().unwrap_or_default(),
            ]
        };
        table(&["State", "Check", "Found*", "What to do*"], checks.iter().map(row))?;
        say!("\n{} and {}.", count(problems, "problem"), count(warnings, "warning"));
        Ok(())
    })?;
    Ok(if problems == 0 { Ending::Done } else { Ending::Flawed })
}

async fn projector(desk: &Desk) -> Result<Check> {
    let lag = progress::lag(&mut desk.store().read().await?).await?;
    let status = if lag > PROJECTOR_LAG_MAX { Status::Problem } else { Status::Warning };
    let remedy = "if this does not fall, run `thrice projector` or `thrice serve`, or read its log";
    Ok(Check::ok("projector lag", format!("{} not yet projected", count(lag, "event"))).unless(
        lag > 0,
        status,
        remedy,
    ))
}
