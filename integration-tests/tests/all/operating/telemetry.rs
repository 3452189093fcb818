use std::sync::{Arc, Mutex};

use axum::{Json, Router, routing::post};
use rdkafka::{
    Message,
    message::{Header, Headers, OwnedHeaders},
    producer::FutureRecord,
};
use serde_json::{Value, json};
use thrice_integration_tests::{
    Fleet, Running, Site, Thrice, block_on, stand_in, wait_for, wait_until,
    workload::{failing, three_failing},
};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const PRODUCER: &str = "00f067aa0ba902b7";

fn start(thrice: &Thrice, service: &str, collector: &str) -> Running {
    let mut command = thrice.command(&[service, "--listen", "127.0.0.1:0", "--log-format", "json"]);
    let variables = [
        ("EXPORTER_OTLP_ENDPOINT", collector),
        ("EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("BSP_SCHEDULE_DELAY", "50"),
        ("METRIC_EXPORT_INTERVAL", "200"),
    ];
    command.envs(variables.map(|(name, value)| (format!("OTEL_{name}"), value)));
    thrice.start(command)
}

fn scrape(service: &Running) -> String {
    reqwest::blocking::get(format!("{}/metrics", service.url())).unwrap().text().unwrap()
}

/// The `traceparent` and `tracestate` of the inbox topic's only message.
fn inbox_headers(fleet: &Fleet) -> [String; 2] {
    fleet.settle_topics();
    let message = fleet.messages("review.inbox").remove(0);
    ["traceparent", "tracestate"].map(|name| {
        let found = message.headers().unwrap().iter().find(|header| header.key == name);
        String::from_utf8(found.unwrap().value.unwrap().to_vec()).unwrap()
    })
}

#[test]
fn one_trace_runs_from_a_producers_header_to_the_inbox_message() {
    let exports = Arc::new(Mutex::new(Vec::<Value>::new()));
    let kept = exports.clone();
    let collector =
        stand_in(Router::new().route(
            "/v1/{signal}",
            post(async move |Json(export)| kept.lock().unwrap().push(export)),
        ));
    let fleet = Fleet::new(1);
    let [recorder, projector] =
        ["recorder", "projector"].map(|service| start(&fleet, service, &collector));
    let (producer, topic, parent) =
        (fleet.producer(&[]), fleet.topic("outcomes"), format!("00-{TRACE}-{PRODUCER}-01"));
    for (event, parent) in three_failing("a", "yaml").iter().zip(["", "nonsense", &parent]) {
        let headers = [("traceparent", parent), ("tracestate", "vendor=1")];
        let headers = headers.iter().fold(OwnedHeaders::new(), |all, (key, value)| {
            all.insert(Header { key, value: Some(*value) })
        });
        let value = event.to_string();
        block_on(
            producer
                .send_result(
                    FutureRecord::to(&topic).key("default").payload(&value).headers(headers),
                )
                .unwrap(),
        )
        .unwrap()
        .unwrap();
    }

    let [header, state] = inbox_headers(&fleet);
    assert_eq!([&header[3..35], &state], [TRACE, "vendor=1"]);
    let span = |id: &Value| {
        wait_for("a span", || {
            let exports = exports.lock().unwrap();
            let mut spans = exports
                .iter()
                .filter_map(|export| {
                    export["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array()
                })
                .flatten();
            spans.find(|span| span["spanId"] == *id).cloned()
        })
    };
    let mut id = json!(header[36..52]);
    for name in [
        format!("send {}", fleet.topic("review.inbox")),
        "project".to_owned(),
        format!("process {topic}"),
    ] {
        let own = span(&id);
        let batch = span(&own["links"][0]["spanId"]);
        assert_eq!(
            [&own["name"], &batch["name"], &own["traceId"], &batch["links"][0]["traceId"]],
            [&name, &name, TRACE, TRACE]
        );
        assert_eq!(batch.to_string().contains("messaging.batch.message_count"), name != "project");
        id = own["parentSpanId"].clone();
    }
    assert_eq!(id, PRODUCER);

    let has =
        |service: &Running, lines: &[&str]| lines.iter().all(|line| scrape(service).contains(line));
    wait_until("the metrics", || {
        has(
            &recorder,
            &[
                "thrice_events_total{result=\"recorded\"} 3",
                "thrice_verdicts_total",
                "thrice_consumer_lag_messages 0",
                "thrice_batch_events_sum{stage=\"record\"} 3",
            ],
        ) && has(
            &projector,
            &[
                "thrice_projector_lag_entries 0",
                "thrice_outbox_age_seconds 0",
                "thrice_batch_seconds_count{stage=\"project\"}",
                "thrice_stalled_jobs 0",
            ],
        ) && json!(*exports.lock().unwrap()).to_string().contains("thrice.events")
    });
    let (log, told) =
        (recorder.log() + &projector.log(), json!(*exports.lock().unwrap()).to_string());
    assert!(
        log.lines().all(|line| serde_json::from_str::<Value>(line).unwrap()["level"].is_string())
    );
    assert!(
        ["yaml", thrice_integration_tests::fleet::REVIEW_KEY]
            .iter()
            .all(|text| !log.contains(text) && !told.contains(text))
    );
}

#[test]
fn with_tracing_off_a_requests_context_still_reaches_the_inbox() {
    let fleet = Fleet::new(1);
    let (site, parent) = (Site::start(&fleet, &["serve"]), format!("00-{TRACE}-{PRODUCER}-01"));
    let request = site.request(reqwest::Method::POST, "/v1/events", &site.token("agent", &[]));
    request
        .header("traceparent", &parent)
        .header("tracestate", "vendor=1")
        .json(&three_failing("a", "yaml"))
        .send()
        .unwrap();
    assert_eq!(inbox_headers(&fleet), [&parent, "vendor=1"]);
}

#[test]
fn a_collector_that_never_answers_holds_nothing_up() {
    let (thrice, silent) = (Thrice::default(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let token = thrice.ask(&["tokens", "create", "--role", "agent"])["token"].take();
    let mut server = start(&thrice, "serve", &format!("http://{}", silent.local_addr().unwrap()));
    let agent =
        Thrice::default().with("SERVER", &server.url()).with("TOKEN", token.as_str().unwrap());
    let _unanswered = silent.accept().unwrap();
    (0..5).for_each(|number| {
        assert_eq!(agent.import(&[failing(&number.to_string(), "yaml")])["recorded"], 1)
    });
    server.stop();
    assert!(server.wait() == 0 && !server.log().contains("sign-in"));
}
