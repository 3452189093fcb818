//! The benchmark that `cargo xtask bench` runs. `docs/performance.md` gives its method.

mod agents;
mod floor;
mod latency;
mod pipeline;
mod report;
mod throughput;
mod workload;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use pipeline::Deployment;

#[derive(Parser)]
#[command(name = "cargo xtask bench")]
struct Arguments {
    /// By default, all of them
    parts: Vec<Part>,
    /// Only this deployment
    #[arg(long)]
    only: Option<Deployment>,
    /// Each figure is the median of this many
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// The outcomes of one run; `growth` takes ten times as many
    #[arg(long, default_value_t = 100_000)]
    outcomes: usize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// 20 scopes, beside the floor
    Rate,
    /// 1 scope, and then with 10,000 lessons and 100,000 patterns
    Crowded,
    /// 10,000 scopes
    Scopes,
    /// The first and last tenth of a long history; then reads, memory and disk
    Growth,
    /// From the third failure to the inbox topic
    Latency,
    /// One event a request
    Intake,
    Brief,
    Hook,
}

fn main() -> Result<()> {
    let Arguments { parts, only, runs, outcomes } = Arguments::parse();
    let parts = if parts.is_empty() { Part::value_variants() } else { &parts };
    let deployments =
        Deployment::value_variants().iter().filter(|one| only.is_none_or(|only| only == **one));
    for &deployment in deployments {
        let trial = throughput::Trial { deployment, runs, outcomes };
        for part in parts {
            match (part, deployment) {
                (Part::Rate, _) => trial.rate()?,
                (Part::Crowded, _) => trial.crowded()?,
                (Part::Scopes, _) => trial.scopes()?,
                (Part::Growth, _) => trial.growth()?,
                (Part::Latency, Deployment::Fleet) => latency::measure(runs)?,
                (Part::Intake, _) => agents::intake(deployment, runs)?,
                (Part::Brief, _) => agents::brief(deployment, runs)?,
                (Part::Hook, Deployment::Embedded) => agents::hook(runs)?,
                (Part::Latency | Part::Hook, _) => {}
            }
        }
    }
    Ok(())
}
