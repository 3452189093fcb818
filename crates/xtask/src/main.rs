//! `cargo xtask`: chores for working on Thrice.

mod dist;
mod licences;

use std::{
    env,
    ffi::OsStr,
    fs,
    path::PathBuf,
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use xtask::{Servers, cache, programs, project_root};

/// Chores for working on Thrice.
#[derive(Parser)]
enum Task {
    /// Run every test, on the servers that THRICE_KAFKA and THRICE_DB name or else on new ones
    Test {
        /// Passed to `cargo test`
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<String>,
    },
    /// Measure a release build; `-- --help` lists the parts
    Bench {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<String>,
    },
    /// Build a release for this system in target/dist: a wheel, and an archive with shell completions
    Dist,
    /// Install what the tests need, or say what to install
    Tools,
    /// Start Kafka and PostgreSQL on free loopback ports. Use it as: eval "$(cargo xtask up)"
    Up,
    /// Stop the servers that `up` started, and delete their data
    Down,
}

fn main() -> Result<ExitCode> {
    match Task::parse() {
        Task::Test { arguments } => return test(&arguments),
        Task::Bench { arguments } => return bench(&arguments),
        Task::Dist => dist::build()?,
        Task::Tools => programs::for_tests()?,
        Task::Up => up()?,
        Task::Down => down()?,
    }
    Ok(ExitCode::SUCCESS)
}

fn cargo(words: &[&str]) -> Command {
    build_tool(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()), words)
}

/// Cargo, or a program that runs it.
fn build_tool(program: impl AsRef<OsStr>, words: &[&str]) -> Command {
    let mut command = Command::new(program);
    // These describe xtask's own package, and build scripts that watch them would run again.
    for (name, _) in env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        command.env_remove(name);
    }
    command.current_dir(project_root()).args(words);
    command
}

fn test(arguments: &[String]) -> Result<ExitCode> {
    programs::for_tests()?;
    // The black-box tests run the binary, which `cargo test` alone would not build.
    ensure!(
        cargo(&["build", "--workspace", "--all-targets"]).status()?.success(),
        "the build failed"
    );
    let mut rust = cargo(&["test", "--workspace", "--no-fail-fast"]);
    rust.args(arguments);
    // Arguments pick among the tests in Rust.
    let scripts = [
        "clients/test",
        "helm/test",
        "integration-tests/agents/test",
        "integration-tests/frameworks/test",
    ];
    let scripts = scripts.into_iter().filter(|_| arguments.is_empty());
    on_servers(
        [rust].into_iter().chain(scripts.map(|script| Command::new(project_root().join(script)))),
    )
}

fn bench(arguments: &[String]) -> Result<ExitCode> {
    let build =
        ["build", "--release", "--package", "thrice", "--package", "thrice-integration-tests"];
    ensure!(cargo(&build).status()?.success(), "the build failed");
    let mut bench = Command::new(built("release/thrice-bench")?);
    bench.args(arguments);
    on_servers([bench])
}

/// A path in cargo's target folder, wherever that is.
fn built(path: &str) -> Result<PathBuf> {
    Ok(env::current_exe()?
        .ancestors()
        .nth(2)
        .context("xtask lies in a profile's folder")?
        .join(path))
}

/// Runs them all, even after one has failed.
fn on_servers(commands: impl IntoIterator<Item = Command>) -> Result<ExitCode> {
    let are_named = env::var_os("THRICE_KAFKA").is_some()
        && env::var("THRICE_DB").is_ok_and(|db| db.starts_with("postgres"));
    let servers = if are_named { None } else { Some(Servers::start()?) };
    let mut code = ExitCode::SUCCESS;
    for mut command in commands {
        command
            .envs(servers.iter().flat_map(Servers::variables))
            .env("THRICE_BIN", built("debug/thrice")?);
        if !command.status()?.success() {
            code = ExitCode::FAILURE;
        }
    }
    Ok(code)
}

fn record() -> Result<PathBuf> {
    Ok(cache()?.join("up.json"))
}

fn recorded() -> Result<Option<Servers>> {
    let record = record()?;
    Ok(if record.exists() { Some(serde_json::from_slice(&fs::read(record)?)?) } else { None })
}

fn up() -> Result<()> {
    let servers = match recorded()?.filter(|servers| servers.kafka.is_running()) {
        Some(servers) => servers,
        None => Servers::start()?,
    };
    fs::write(record()?, serde_json::to_vec(&servers)?)?;
    for (name, value) in servers.variables() {
        println!("export {name}={value}");
    }
    servers.leave_running();
    Ok(())
}

fn down() -> Result<()> {
    let Some(servers) = recorded()? else {
        eprintln!("No servers are up.");
        return Ok(());
    };
    drop(servers);
    Ok(fs::remove_file(record()?)?)
}
