use serde_json::{Value, json};
use thrice_integration_tests::{Fleet, Thrice, workload::three_failing};

/// The exit status, and the checks that found something.
fn faults(thrice: &Thrice) -> (i32, Vec<String>) {
    let ran = thrice.run(&["doctor", "--json"]);
    let checks: Vec<Value> = serde_json::from_value(ran.json()["checks"].take()).unwrap();
    let faults = checks
        .iter()
        .filter(|check| check["status"] != "ok")
        .inspect(|check| assert!(check["remedy"].is_string()));
    (ran.status, faults.map(|check| check["name"].as_str().unwrap().to_owned()).collect())
}

#[track_caller]
fn assert_finds(thrice: &Thrice, status: i32, names: &[&str]) {
    assert_eq!(json!(faults(thrice)), json!([status, names]));
}

#[test]
fn the_doctor_finds_a_missing_database_rejects_gaps_and_lone_patterns() {
    let thrice = Thrice::default();
    assert_finds(&thrice, 1, &["database"]);
    thrice.import(&three_failing("a", "yaml"));
    assert_finds(&thrice, 0, &[]);
    let lone = |number: usize| three_failing(&format!("b{number}"), &"x".repeat(number)).remove(0);
    thrice.import(
        &[
            (1..60).map(lone).collect(),
            vec![json!("junk"), json!({"type": "outcome", "id": "c", "handoff": "none"})],
        ]
        .concat(),
    );
    assert_finds(&thrice, 0, &["rejects", "patterns", "coverage"]);
}

#[test]
fn the_doctor_follows_events_through_a_fleet() {
    let fleet = Fleet::new(2);
    assert_finds(
        &fleet.with("REVIEW_KEYS", "").with("TOPIC_PREFIX", "none"),
        1,
        &["keys", "topics"],
    );
    fleet.import(&three_failing("a", "yaml"));
    assert_finds(&fleet, 0, &["consumer lag"]);
    let _recorder = fleet.spawn(&["recorder"]);
    thrice_integration_tests::wait_until("the recorder", || faults(&fleet).1 == ["projector lag"]);
    fleet.text(&["ledger", "rebuild"]);
    fleet.sql("UPDATE outbox SET made_ms = made_ms - 100000");
    assert_finds(&fleet, 1, &["outbox"]);
    let _projector = fleet.spawn(&["projector"]);
    fleet.settle_topics();
    assert_finds(&fleet, 0, &[]);
}
