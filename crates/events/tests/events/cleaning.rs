use proptest::prelude::*;
use serde_json::{Value, json};
use thrice_events::clean::{clean, visible};

use crate::{seal, seeded};

#[test]
fn secrets_are_masked() {
    // Put together here, so that no scanner takes this file for a leak.
    let token = |prefix: &str, length: usize| {
        format!("{prefix}{}", "A1B2C3D4".repeat(8).split_at(length).0)
    };
    let key = format!(
        "-----BEGIN RSA {0} KEY-----\nMIIEowIBAAKCAQEAx1\n-----END RSA {0} KEY-----",
        "PRIVATE"
    );
    for (text, cleaned) in [
        (format!("using {} now", token("ghp_", 36)), "using [REDACTED] now"),
        (format!("key {}", token("sk-ant-", 40)), "key [REDACTED]"),
        (format!("id {}.", token("AKIA", 16)), "id [REDACTED]."),
        (format!("before\n{key}\nafter"), "before\n[REDACTED]\nafter"),
        (
            "curl -H 'Authorization: Bearer abc.def' x".into(),
            "curl -H 'Authorization: Bearer [REDACTED]' x",
        ),
        ("postgres://app:hunter2@db:5432/x".into(), "postgres://app:[REDACTED]@db:5432/x"),
        ("DB_PASSWORD=hun&ter2&&make".into(), "DB_PASSWORD=[REDACTED]&&make"),
        (
            format!("1\t{}\n2\t{}\nmore", key.lines().next().unwrap(), token("", 64)),
            "1\t[REDACTED]\nmore",
        ),
        (
            format!("tail:\n{}\nAB==\n{}", token("", 64), key.lines().last().unwrap()),
            "tail:\n[REDACTED]",
        ),
        ("STRIPE_KEY=hunter2".into(), "STRIPE_KEY=[REDACTED]"),
        ("environ['API_KEY']='hunter2'".into(), "environ['API_KEY']='[REDACTED]'"),
        ("curl -s -u app:hunter2 x".into(), "curl -s -u app:[REDACTED] x"),
        ("mysql -u app -phunter2 db".into(), "mysql -u app -p[REDACTED] db"),
        ("Cookie: session=hunter2; a=b".into(), "Cookie: session=[REDACTED]"),
        ("postgres://app:hun/ter2@db/x".into(), "postgres://app:[REDACTED]@db/x"),
        ("export API_KEY=\"two words\"".into(), "export API_KEY=\"[REDACTED]\""),
        (r#"{"client_secret": "s3cr3t"}"#.into(), r#"{"client_secret": "[REDACTED]"}"#),
    ] {
        assert_eq!(clean(&text, 1000), cleaned);
        let sealed = seal(&json!({"type": "evidence", "id": "a", "text": text}).to_string());
        assert!(sealed.unwrap().canonical().contains(&json!(cleaned).to_string()), "{text}");
    }
}

#[test]
fn talk_of_secrets_stays_readable() {
    for text in [
        "401: Missing Token",
        "Invalid token: expired",
        "max_tokens=4096",
        "token_count=12",
        "TOKEN=$TOKEN",
        "password=None",
        "Authorization: required",
        "https://example.com:8080/a@b",
    ] {
        assert_eq!(clean(text, 1000), text);
    }
}

#[test]
fn escapes_and_controls_go() {
    assert_eq!(clean("\x1b[31mred\x1b[0m\x1b]0;title\x07\0a\r\nb\tc", 1000), "red a\nb\tc");
    assert_eq!(visible("a\u{202e}b"), "a\u{fffd}b");
}

#[test]
fn an_escape_hides_no_secret() {
    assert_eq!(clean("PASS\x1b[0mWORD=hunter2", 1000), "PASSWORD=[REDACTED]");
}

#[test]
fn the_body_of_a_reject_is_cleaned() {
    for text in [
        r#"{"type":"outcome","oops":"PASSWORD=hunter2"}"#,
        "PASSWORD=hunter2 {",
        r#"{"password":"hunter2"}"#,
    ] {
        let refused = seal(text).unwrap_err();
        assert!(!format!("{refused:?}").contains("hunter2"), "{refused:?}");
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn cleaning_is_bounded_and_done_after_once(
        parts in prop::collection::vec("TOKEN=|://a:|@|\x1b\\[|[0-9]m|\r|\n|\"|Bearer |Authorization: |é{1,90}|[a-z0-9]{1,40}|.", 0..60),
    ) {
        let once = clean(&parts.concat(), 400).into_owned();
        prop_assert!(once.len() <= 400);
        prop_assert!(!once.contains(|character: char| character.is_control() && !"\n\t".contains(character)));
        prop_assert_eq!(clean(&once, 400), once.as_str());
    }

    /// An event is searched whole first, and most are then spared the look at each text.
    #[test]
    fn a_text_in_an_event_is_cleaned_as_it_is_alone(
        parts in prop::collection::vec("TO|ken=|Token=|[\x00-\x20\x7f-\u{a0}]|\x1b\\[0m|[\\\\\"bfru]|hunter2|é", 0..5),
    ) {
        let text = parts.concat();
        let sealed = seal(&json!({"type": "evidence", "id": "a", "text": text}).to_string()).unwrap();
        let stored: Value = serde_json::from_str(sealed.canonical()).unwrap();
        prop_assert_eq!(&stored["text"], &*clean(&text, 1000));
    }
}

#[test]
fn half_a_surrogate_pair_loses_no_run() {
    let sealed =
        seal(r#"{"type":"outcome","id":"a","summary":"\ud83d\ude00 \\ud83d cut \ud83d"}"#).unwrap();
    assert!(sealed.canonical().contains("\u{1f600} \\\\ud83d cut \u{fffd}"));
}
