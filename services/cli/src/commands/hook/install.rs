//! `thrice hook install`

use std::{
    fs,
    io::{Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, bail};
use clap::Args;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};
use strum::VariantArray;
use thrice_importers::hook::Moment;
use thrice_store::Location;

use super::{Manner, spool::unless_gone};
use crate::{
    Usage,
    context::Context,
    terminal::{complain, safe, say, shell_word},
};

const COMMAND: &str = "hook claude-code";
/// Far above the hook's own patience. Claude Code would otherwise wait for minutes.
const TIMEOUT_SECONDS: u32 = 10;

#[derive(Args)]
pub struct Install {
    /// The settings file; ~/.claude/settings.json is for all of your projects
    #[arg(
        long = "settings",
        id = "settings_file",
        value_name = "PATH",
        default_value = ".claude/settings.local.json"
    )]
    path: PathBuf,
    #[command(flatten)]
    manner: Manner,
}

/// What is not ours is written back as it was read, and in its order.
#[derive(Serialize)]
#[serde(untagged)]
enum Part {
    Kept(Box<RawValue>),
    Hooks(IndexMap<String, Vec<Part>>),
    Group(Value),
}

pub async fn run(Install { path, manner }: Install, context: &Context) -> Result<()> {
    manner.policy().check().map_err(Usage)?;
    let command = command_line(&manner, context).await?;
    let updated = read(&path).and_then(|settings| with_hook(&settings, &command));
    let updated = updated.with_context(|| format!("{} was left as it is", path.display()))?;
    replace(&path, &updated).with_context(|| format!("cannot write {}", path.display()))?;
    match (&context.settings.server, &context.settings.db) {
        (Some(_), _) => complain(
            "note",
            "no token is written to settings; start Claude Code with THRICE_TOKEN set",
        ),
        (_, Location::Url(_)) => complain(
            "note",
            "no database URL is written to settings; start Claude Code with THRICE_DB set",
        ),
        _ => {}
    }
    context.print(&json!({ "settings": path, "command": command }), |_| {
        say!(
            "New sessions of Claude Code that read {} will run:\n\n  {}",
            safe(&path.display().to_string()),
            safe(&command)
        );
        Ok(())
    })
}

/// With whole paths, because a hook runs in whatever folder the agent is in.
async fn command_line(Manner { enforce, holdout }: &Manner, context: &Context) -> Result<String> {
    let quoted = |path: &Path| shell_word(&path.display().to_string());
    let mut words = vec![quoted(&std::env::current_exe()?), COMMAND.to_owned()];
    match (&context.settings.server, &context.settings.db) {
        (Some(server), _) if server.password().is_some() => {
            bail!("--server holds a password, which must not go into a settings file; leave it out")
        }
        (Some(server), _) => words.push(format!("--server {}", shell_word(server.as_str()))),
        (_, Location::File(path)) => {
            words.push(format!("--db {}", quoted(&std::path::absolute(path)?)))
        }
        (_, Location::Url(_)) => {}
    }
    words.push(format!("--scope={}", shell_word(context.agents_scope().await?.as_str())));
    words.extend(enforce.then(|| "--enforce".to_owned()));
    words.extend(holdout.map(|percent| format!("--holdout {percent}")));
    Ok(words.join(" "))
}

fn read(path: &Path) -> Result<String> {
    let mut text = String::new();
    unless_gone(
        fs::File::open(path)
            .and_then(|file| thrice_importers::text(file).read_to_string(&mut text)),
    )?;
    Ok(if text.trim().is_empty() { "{}".to_owned() } else { text })
}

/// An earlier installation is replaced.
fn with_hook(settings: &str, command: &str) -> Result<String> {
    let settings: IndexMap<String, Box<RawValue>> =
        serde_json::from_str(settings).context("it is no JSON object; correct it")?;
    if settings.get("disableAllHooks").is_some_and(|value| value.get() == "true") {
        complain(
            "warning",
            "these settings have `disableAllHooks`, so the hook will not run until you remove that",
        );
    }
    let hooks: Option<IndexMap<String, Vec<Box<RawValue>>>> =
        serde_json::from_str(settings.get("hooks").map_or("null", |hooks| hooks.get()))
            .context("its `hooks` are not lists by event; correct them")?;
    let mut hooks: IndexMap<String, Vec<Part>> = hooks
        .into_iter()
        .flatten()
        .map(|(moment, groups)| (moment, groups.into_iter().filter_map(without_ours).collect()))
        .collect();
    for moment in Moment::VARIANTS.iter().filter(|moment| **moment != Moment::Other) {
        let group =
            json!({"hooks": [{"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}]});
        hooks.entry(moment.to_string()).or_default().push(Part::Group(group));
    }
    let mut settings: IndexMap<String, Part> =
        settings.into_iter().map(|(name, value)| (name, Part::Kept(value))).collect();
    settings.insert("hooks".to_owned(), Part::Hooks(hooks));
    Ok(serde_json::to_string_pretty(&settings)? + "\n")
}

/// A command that does more than run the hook is the user's.
fn without_ours(group: Box<RawValue>) -> Option<Part> {
    let is_ours = |hook: &Value| {
        hook["command"].as_str().is_some_and(|command| {
            command.contains("thrice")
                && command.contains(COMMAND)
                && !command.contains(['&', '|', ';', '>', '\n'])
        })
    };
    let mut parsed: Value = serde_json::from_str(group.get()).unwrap_or_default();
    match parsed.get_mut("hooks").and_then(Value::as_array_mut) {
        Some(hooks) if hooks.iter().any(is_ours) => {
            hooks.retain(|hook| !is_ours(hook));
            (!hooks.is_empty()).then_some(Part::Group(parsed))
        }
        _ => Some(Part::Kept(group)),
    }
}

/// All at once, through a symbolic link, and with the permissions that the file had.
fn replace(path: &Path, text: &str) -> Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let Some(folder) = path.parent() else { bail!("it is no file's path") };
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    if let Ok(before) = path.metadata() {
        file.as_file().set_permissions(before.permissions())?;
    }
    file.persist(path)?;
    Ok(())
}
