use std::fs;

use serde_json::{Value, json};
use thrice_integration_tests::{Thrice, in_project};

use super::project;

fn read(thrice: &Thrice, name: &str) -> Value {
    serde_json::from_str(&fs::read_to_string(thrice.path(name)).unwrap()).unwrap()
}

#[test]
fn installing_keeps_what_is_there_and_replaces_only_itself() {
    let thrice = project();
    let path = thrice.path("settings.json");
    let other = json!({"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]});
    std::fs::write(
        &path,
        format!("\u{feff}{{\"theme\": 1.50, \"hooks\": {{\"Stop\": [{other}]}}, \"env\": {{}}}}"),
    )
    .unwrap();
    thrice.text(&["hook", "install", "--settings", "settings.json"]);
    let installed = thrice.ask(&[
        "hook",
        "install",
        "--settings",
        "settings.json",
        "--db",
        "it's.db",
        "--enforce",
    ]);
    let text = std::fs::read_to_string(&path).unwrap();
    assert!(text.starts_with("{\n  \"theme\": 1.50,\n  \"hooks\""), "{text}");
    let stops = serde_json::from_str::<Value>(&text).unwrap()["hooks"]["Stop"].take();
    assert_eq!(
        json!([stops[0], stops[1]["hooks"][0]["command"], stops[2]]),
        json!([other, installed["command"], null])
    );

    let line = format!(
        r#"echo '{{"hook_event_name": "Stop", "session_id": "s"}}' | {}"#,
        installed["command"].as_str().unwrap()
    );
    assert!(
        thrice.program("sh").args(["-c", &line]).status().unwrap().success()
            && thrice.path("it's.db").exists()
    );

    std::fs::write(&path, "{\"hooks\": [").unwrap();
    thrice
        .run(&["hook", "install", "--settings", "settings.json"])
        .assert_refused(1, "left as it is");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "{\"hooks\": [");
}

#[test]
fn installing_says_if_the_scope_or_the_file_is_new() {
    let thrice = Thrice::default();
    let notes = |scope| thrice.run(&["hook", "install", "--settings", "a.json", "--scope", scope]);
    assert!(notes("shop").errors.contains("scope shop is new to"));
    assert!(!thrice.path("thrice.db").exists());
    thrice.text(&[
        "import",
        in_project("examples/runs.jsonl").to_str().unwrap(),
        "--scope",
        "shop",
    ]);
    assert_eq!(notes("shop").errors, "");
    assert!(notes("shpo").errors.contains("scope shpo is new to"));
}

#[test]
fn the_hosts_that_are_present_get_the_hook() {
    let thrice = project();
    let install = || {
        let mut command = thrice.command(&["hook", "install", "--json"]);
        command.env("HOME", thrice.path("home")).env("PATH", thrice.path("bin"));
        let installed: Value = serde_json::from_slice(&command.output().unwrap().stdout).unwrap();
        Value::from_iter(
            installed["hosts"].as_array().unwrap().iter().map(|one| one["host"].clone()),
        )
    };
    assert_eq!(install(), json!(["claude-code"]));
    thrice.text(&["hook", "uninstall"]);

    fs::create_dir_all(thrice.path("home/.gemini")).unwrap();
    fs::create_dir(thrice.path("bin")).unwrap();
    fs::write(thrice.path("bin/codex"), "").unwrap();
    assert_eq!(install(), json!(["codex", "gemini-cli"]));
    let gemini = read(&thrice, ".gemini/settings.json");
    assert_eq!(gemini["hooks"]["BeforeTool"][0]["hooks"][0]["timeout"], 10_000);
    let codex = read(&thrice, ".codex/hooks.json");
    let command = codex["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    assert!(command.contains(" hook codex "), "{command}");
}

#[test]
fn uninstalling_leaves_all_else_as_it_was() {
    let thrice = project();
    let own = json!({"version": 1, "hooks": {"stop": [{"command": "lint"}], "afterFileEdit": []}});
    fs::create_dir(thrice.path(".cursor")).unwrap();
    fs::write(thrice.path(".cursor/hooks.json"), own.to_string()).unwrap();
    let ran = thrice.run(&["hook", "install", "--host", "cursor", "--host", "codex"]);
    assert!(ran.errors.contains("untried"), "{ran:?}");
    assert!(ran.errors.contains("/hooks"), "{ran:?}");
    assert!(read(&thrice, ".cursor/hooks.json")["hooks"]["stop"][1]["command"].is_string());

    let removed = thrice.ask(&["hook", "uninstall"]);
    assert_eq!(removed["removed"], json!([".codex/hooks.json", ".cursor/hooks.json"]));
    assert_eq!(read(&thrice, ".cursor/hooks.json"), own);
    assert!(!thrice.path(".codex").exists());
    assert_eq!(thrice.ask(&["hook", "uninstall"])["removed"], json!([]));
    thrice
        .run(&["hook", "uninstall", "--host", "codex", "--host", "cursor", "--settings", "a.json"])
        .assert_refused(2, "one --host");
}

#[test]
fn the_settings_keep_their_line_ends_and_indentation() {
    let thrice = project();
    let path = thrice.path("settings.json");
    let own = "{\r\n\t\"env\": {\r\n\t\t\"CI\": \"1\"\r\n\t}\r\n}\r\n";
    fs::write(&path, own).unwrap();
    thrice.text(&["hook", "install", "--settings", "settings.json"]);
    let text = fs::read_to_string(&path).unwrap();
    assert!(text.contains("\r\n\t\"hooks\": {\r\n"), "{text}");
    thrice.text(&["hook", "uninstall", "--settings", "settings.json"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), own);
}

#[test]
fn git_ignores_the_personal_settings_that_are_created() {
    let thrice = project();
    let git = |words: &[&str]| {
        let words = [&["-c", "core.excludesFile=/dev/null"][..], words].concat();
        thrice.program("git").args(words).output().unwrap().status.success()
    };
    let is_ignored = || git(&["check-ignore", ".claude/settings.local.json"]);
    assert!(git(&["init"]));
    thrice.text(&["hook", "install", "--host", "claude-code"]);
    assert!(is_ignored());
    thrice.text(&["hook", "uninstall"]);
    assert!(!is_ignored());
}
