//! How briefs escalate, and whether they withhold lessons.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thrice_rules::{
    holdout::PERCENT_RANGE,
    repair::{Ladder, Tier},
};

/// A gateway's policy fills in what a request leaves out.
#[derive(Clone, Copy, Default, Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Policy {
    /// The tier of a task's first three attempts: minimum or best-value [default: best-value]
    #[arg(long, env = "THRICE_BASE_TIER", value_name = "TIER", value_parser = |name: &str| name.parse::<Tier>().or(Err("give minimum or best-value")))]
    pub base_tier: Option<Tier>,
    /// How many attempts a task gets before a person takes it [default: 7]
    #[arg(long, env = "THRICE_ATTEMPT_BUDGET", value_name = "N")]
    pub attempt_budget: Option<u32>,
    /// Withhold each lesson from this share of tasks, to measure whether it helps; 0 for none
    #[arg(long, env = "THRICE_HOLDOUT", value_name = "PERCENT", value_parser = percentage)]
    #[schemars(range(max = *PERCENT_RANGE.end()))]
    pub holdout: Option<u32>,
}

pub fn percentage(text: &str) -> Result<u32, &'static str> {
    text.trim_end_matches('%').parse().or(Err("give a whole percentage, such as 20"))
}

impl Policy {
    pub fn or(self, usual: Self) -> Self {
        Self {
            base_tier: self.base_tier.or(usual.base_tier),
            attempt_budget: self.attempt_budget.or(usual.attempt_budget),
            holdout: self.holdout.or(usual.holdout),
        }
    }

    /// The ladder and the percentage to withhold, if the settings make sense.
    pub fn check(self) -> Result<(Ladder, Option<u32>), String> {
        match self.holdout.filter(|percent| *percent > 0) {
            Some(percent) if !PERCENT_RANGE.contains(&percent) => Err(format!(
                "a holdout of {percent}% withholds more than it shows; give at most {}",
                PERCENT_RANGE.end()
            )),
            percent => Ok((Ladder::new(self.base_tier, self.attempt_budget)?, percent)),
        }
    }
}
