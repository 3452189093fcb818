use nix::sys::signal::Signal;
use rdkafka::{
    Offset, TopicPartitionList,
    admin::{AdminOptions, ResourceSpecifier},
    consumer::{BaseConsumer, Consumer},
};
use thrice_integration_tests::{
    Fleet, Running, Thrice, block_on,
    fleet::{Database, REQUEST_WAIT},
    wait_until,
    workload::three_failing,
};
use xtask::{Kafka, Servers};

fn probe(service: &Running, path: &str) -> u16 {
    reqwest::blocking::get(format!("{}/{path}", service.url())).unwrap().status().as_u16()
}

#[test]
fn topics_are_created_once_with_sound_settings() {
    let fleet = Fleet::new(4);
    let again = fleet.list(&["topics", "create"]);
    assert!(
        again.len() == 3
            && again.iter().all(
                |topic| topic["created"] == false && topic["warnings"] == serde_json::json!([])
            )
    );
    for (topic, setting, value) in [
        ("review.inbox", "cleanup.policy", "compact"),
        ("outcomes", "max.message.bytes", "9437184"),
        ("outcomes", "retention.ms", "2592000000"),
    ] {
        let described = block_on(fleet.admin().describe_configs(
            [&ResourceSpecifier::Topic(&fleet.topic(topic))],
            &AdminOptions::new(),
        ))
        .unwrap()
        .remove(0)
        .unwrap();
        assert_eq!(described.get(setting).unwrap().value.as_deref(), Some(value));
    }
    let file = fleet.write(&three_failing("a", "yaml"));
    fleet
        .with("TOPIC_PREFIX", &fleet.topic("other"))
        .run(&["import", &file])
        .assert_refused(1, "thrice topics create");
    fleet
        .run(&["recorder", "--kafka-option", "auto.offset.reset=latest"])
        .assert_refused(2, "correctness depends on it");
    fleet
        .run(&["recorder", "--kafka-option", "sasl.pasword=x"])
        .assert_refused(2, "no setting sasl.pasword");
    fleet.with("DB", "").run(&["recorder"]).assert_refused(2, "the same database");
    fleet.run(&["recorder", "--schema-registry", "localhost:8081"]).assert_refused(2, "http://");
    fleet.with("KAFKA", "").run(&["recorder"]).assert_refused(2, "--kafka");
}

#[test]
fn the_groups_offsets_show_progress_and_decide_nothing() {
    let fleet = Fleet::new(1);
    let group: BaseConsumer =
        fleet.client().set("group.id", fleet.topic("recorder")).create().unwrap();
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(&fleet.topic("outcomes"), 0, Offset::Offset(2)).unwrap();
    fleet.import(&three_failing("a", "yaml"));
    wait_until("the coordinator", || {
        group.commit(&list, rdkafka::consumer::CommitMode::Sync).is_ok()
    });
    let _services = fleet.services();
    wait_until("the group's offset", || {
        group.committed_offsets(list.clone(), REQUEST_WAIT).unwrap().elements()[0].offset()
            == Offset::Offset(3)
    });
    assert_eq!(fleet.entries().len(), 3);
}

#[test]
fn services_use_tls_and_sasl_say_when_they_are_ready_and_stop_cleanly() {
    let servers = Servers::start().unwrap();
    let certificate = servers.postgres.restart_with_tls().unwrap();
    let fleet = Fleet::on(&servers.kafka.address(), &servers.postgres.url(), 1);
    let verified =
        format!("{}?sslmode=verify-full", fleet.database.url.replace("127.0.0.1", "localhost"));
    fleet.with("DB", &verified).run(&["stats"]).assert_refused(1, "TLS");

    std::fs::write(fleet.path("kafka.properties"), "# The login\r\nsecurity.protocol = SASL_PLAINTEXT\r\nsasl.mechanism=PLAIN\r\nsasl.username=thrice\r\n").unwrap();
    let secured = fleet
        .with("DB", &format!("{verified}&sslrootcert={}", certificate.display()))
        .with("KAFKA", &servers.kafka.sasl_address())
        .with("KAFKA_CONFIG", "kafka.properties");
    let file = fleet.write(&three_failing("a", "yaml"));
    secured
        .with("KAFKA_OPTION", "sasl.password=wrong")
        .run(&["import", &file])
        .assert_refused(1, "Authentication failed");
    let secured = secured.with("KAFKA_OPTION", &format!("sasl.password={}", Kafka::PASSWORD));
    let mut services = ["recorder", "projector"]
        .map(|service| secured.spawn(&[service, "--listen", "127.0.0.1:0"]));
    secured.text(&["import", &file]);
    fleet.settle_topics();
    let all_answer = |path, status| services.iter().all(|service| probe(service, path) == status);
    wait_until("readiness", || all_answer("readyz", 200));

    servers.postgres.crash().unwrap();
    wait_until("the loss of readiness", || all_answer("readyz", 503));
    assert!(all_answer("healthz", 200));
    servers.postgres.start().unwrap();
    wait_until("readiness again", || all_answer("readyz", 200));
    for service in &mut services {
        service.signal(Signal::SIGTERM);
        assert_eq!(service.wait(), 0);
        assert!(
            !service.log().contains(Kafka::PASSWORD) && !service.log().contains("without waiting")
        );
    }
}

#[test]
fn a_database_that_cannot_be_connected_to_is_reported_with_the_cause() {
    // Bound but not listening, so that it refuses, and no other test takes its port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = format!("postgres://thrice@{}/thrice", socket.local_addr().unwrap());
    let missing = format!("{}_missing", Database::default().url);
    for (url, cause) in [(closed, "Connection refused"), (missing, "create it")] {
        for command in ["stats", "migrate"] {
            Thrice::default().with("DB", &url).run(&[command]).assert_refused(1, cause);
        }
    }
}
