//! Set `FAULTS="SEED EVENTS FAULTS"` for a longer run.

use std::time::Duration;

use fastrand::Rng;
use nix::sys::signal::Signal;
use rdkafka::admin::{AdminOptions, NewPartitions};
use sqlx::{Connection, PgConnection};
use thrice_integration_tests::{
    CommitLoser, Fleet, Running, Site, Thrice, block_on,
    corrections::corrected_stream,
    otlp::export,
    wait_until,
    workload::{failing, stream},
};
use xtask::Servers;

use crate::traces::{shuffled_and_doubled, varied, waiting};

/// Gateways end traces by the clock, so this scope's order differs from run to run.
const TRACED: &str = "traced";
const RECORDERS_MAX: usize = 4;

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillRecorder,
    KillProjector,
    FreezeRecorder,
    FreezeProjector,
    KillGateway,
    Join,
    Leave,
    RestartBroker,
    RestartDatabase,
    LoseCommitReply,
}

use Fault::*;

const KINDS: [Fault; 10] = [
    KillGateway,
    KillRecorder,
    KillProjector,
    FreezeRecorder,
    FreezeProjector,
    Join,
    Leave,
    RestartBroker,
    RestartDatabase,
    LoseCommitReply,
];

#[test]
fn faults_change_no_result() {
    let plan = std::env::var("FAULTS").unwrap_or_else(|_| "1 4000 12".to_owned());
    let [seed, events, faults] =
        plan.split(' ').map(|number| number.parse().unwrap()).collect::<Vec<usize>>()[..]
    else {
        panic!("write SEED EVENTS FAULTS")
    };
    println!("FAULTS=\"{plan}\"");
    let mut rng = Rng::with_seed(seed as u64);
    let events = corrected_stream(seed as u64, events, 8);
    // A broker's start costs more than all the other kinds together, so only each third round has one.
    let cheap = KINDS.into_iter().filter(|fault| !matches!(fault, RestartBroker));
    let rounds = KINDS.into_iter().chain(cheap.clone()).chain(cheap);
    let mut schedule: Vec<Fault> = rounds.cycle().take(faults).collect();
    rng.shuffle(&mut schedule);

    // Its own, because it restarts them.
    let mut servers = Servers::start().unwrap();
    let fleet = Fleet::on(&servers.kafka.address(), &servers.postgres.url(), 6);
    let proxy = CommitLoser::before(&fleet.database.url);
    // Idle readers then ask the broker less often.
    let options = format!("{}\nfetch.wait.max.ms=150", fleet.setting("KAFKA_OPTION").unwrap());
    let behind_proxy = fleet.with("DB", &proxy.url).with("KAFKA_OPTION", &options);
    let start = |service| behind_proxy.spawn(&[service]);
    let (mut recorders, mut projectors) =
        (vec![start("recorder"), start("recorder")], vec![start("projector"), start("projector")]);
    let producer = fleet.producer(&[]);
    // Without review keys it adds no pass of its own to the other scopes.
    let start_gateway = || Site::start(&behind_proxy.with("REVIEW_KEYS", ""), &["gateway"]);
    let mut gateway = start_gateway();
    let token = gateway.token("agent", &["--scopes", TRACED]);
    let spans = varied(5 * faults as u64, &mut rng);
    let sent = shuffled_and_doubled(&spans, &mut rng);
    let share_of = |all: usize, index: usize| all * index / faults..all * (index + 1) / faults;

    for (index, fault) in schedule.iter().enumerate() {
        println!("{fault:?}");
        let share = &events[share_of(events.len(), index)];
        // As an exporter does, until it is acknowledged.
        let pieces = export(&sent[share_of(sent.len(), index)]);
        wait_until("the spans to be taken", || {
            gateway.post("/v1/traces", &token, &pieces).0 == 200
        });
        let twice = |events: &[serde_json::Value]| {
            fleet.produce(&producer, events.iter().flat_map(|event| [(event, None); 2]))
        };
        let (before, after) = share.split_at(share.len() * 2 / 3);
        twice(before);
        // So that the fault falls at some moment of the work.
        std::thread::sleep(Duration::from_millis(rng.u64(..150)));
        let (recorder, projector) = (rng.usize(..recorders.len()), rng.usize(..projectors.len()));
        // Or a later fault could kill one that has crashed, and so hide that.
        recorders.iter_mut().chain(&mut projectors).for_each(Running::assert_running);
        let mut frozen: Option<&Running> = None;
        match fault {
            KillRecorder => recorders[recorder] = start("recorder"),
            KillProjector => projectors[projector] = start("projector"),
            FreezeRecorder => frozen = Some(&recorders[recorder]),
            FreezeProjector => frozen = Some(&projectors[projector]),
            KillGateway => gateway = start_gateway(),
            Join => {
                recorders.push(start("recorder"));
                // Or chance would let a long run gather dozens.
                if recorders.len() > RECORDERS_MAX {
                    recorders.remove(recorder);
                }
            }
            Leave => {
                let mut leaving = recorders.remove(recorder);
                wait_until("a recorder's start", || leaving.log().contains("reading"));
                leaving.signal(Signal::SIGTERM);
                assert_eq!(leaving.wait(), 0);
                recorders.extend((recorders.len() < 2).then(|| start("recorder")));
            }
            RestartBroker => servers.kafka.kill().and_then(|()| servers.kafka.start()).unwrap(),
            RestartDatabase => {
                servers.postgres.crash().and_then(|()| servers.postgres.start()).unwrap()
            }
            LoseCommitReply => proxy.arm(),
        }
        frozen.inspect(|process| process.signal(Signal::SIGSTOP));
        twice(after);
        // A frozen member's partitions move on only once its session is over.
        fleet.settle();
        frozen.inspect(|process| process.signal(Signal::SIGCONT));
        assert!(!proxy.is_armed());
    }
    wait_until("the traces to end", || waiting(&fleet) == 0);
    fleet.settle_topics();

    recorders.iter_mut().chain(&mut projectors).for_each(Running::assert_running);
    let undisturbed = Thrice::default();
    undisturbed.import(&events);
    let traced = Thrice::default().with("SCOPE", TRACED);
    traced.import(&[export(&spans)]);
    for (view, columns) in
        [("runs", "status, steps, failures"), ("failures", "item, template, recovered")]
    {
        let sql =
            format!("SELECT outcome, {columns} FROM {view} WHERE scope = '{TRACED}' ORDER BY 1, 2");
        assert!(
            fleet.sql(&sql) == traced.sql(&sql),
            "the live traces' {view} differ from the file's"
        );
    }
    let mut state = fleet.state();
    state["scopes"].as_array_mut().unwrap().retain(|scope| scope[0]["scope"] != TRACED);
    state["heads"].as_object_mut().unwrap().remove(TRACED);
    assert!(state == undisturbed.state(), "the fleet differs from the embedded run");
    fleet.assert_inbox_topic_is_current();
    let rejects = fleet.number("SELECT count(*) FROM rejects");
    assert_eq!(rejects, 2 * undisturbed.number("SELECT count(*) FROM rejects"));
    println!(
        "{} entries, {} items, {rejects} rejects",
        fleet.number("SELECT count(*) FROM ledger"),
        fleet.number("SELECT count(*) FROM items")
    );
}

#[test]
fn a_scope_on_two_partitions_and_on_new_ones_loses_and_doubles_nothing() {
    let fleet = Fleet::new(2);
    let _services = (fleet.services(), fleet.services());
    let runs: Vec<_> = (0..3_000).map(|number| failing(&format!("r{number}"), "yaml")).collect();
    let send = |runs: &[serde_json::Value], partitions: i32| {
        let each_to_two = runs
            .iter()
            .zip(0..)
            .flat_map(|(run, number)| [0, 1].map(|next| (run, Some((number + next) % partitions))));
        fleet.produce(&fleet.producer(&[]), each_to_two);
    };
    send(&runs[..1_500], 2);
    let topic = fleet.topic("outcomes");
    block_on(
        fleet.admin().create_partitions([&NewPartitions::new(&topic, 5)], &AdminOptions::new()),
    )
    .unwrap()
    .remove(0)
    .unwrap();
    wait_until("the new partitions", || fleet.list(&["topics", "create"])[0]["partitions"] == 5);
    send(&runs[1_000..], 5);
    fleet.settle_topics();

    assert_eq!(fleet.ask(&["ledger", "verify"])["scopes"][0]["entries"], 3_000);
    assert_eq!(
        fleet
            .list(&["inbox", "list", "--state", "all"])
            .iter()
            .map(|item| &item["count"])
            .collect::<Vec<_>>(),
        [3_000]
    );
    assert_eq!(fleet.messages("review.inbox").len(), 1);
}

#[test]
fn a_recorder_whose_cursor_was_moved_commits_nothing() {
    let fleet = Fleet::new(1);
    // Each is alone in its group, so both think that the partition is theirs.
    let options = |group| format!("group.id={}", fleet.topic(group));
    let recorders = ["one", "other"]
        .map(|group| fleet.with("KAFKA_OPTION", &options(group)).spawn(&["recorder"]));
    let _projector = fleet.spawn(&["projector"]);
    wait_until("both recorders", || {
        recorders.iter().all(|recorder| recorder.log().contains("partitions=[0]"))
    });
    let events = stream(5, 600, 2);
    fleet.import(&events);
    fleet.settle();
    wait_until("one to be fenced", || {
        recorders
            .iter()
            .any(|recorder| recorder.log().contains("another writer has moved the cursor"))
    });
    let embedded = Thrice::default();
    embedded.import(&events);
    assert!(fleet.state() == embedded.state());
}

#[test]
fn a_writer_that_froze_in_a_copy_loses_its_locks() {
    let fleet = Fleet::new(1);
    let _services = fleet.services();
    fleet.import(&[failing("before", "yaml")]);
    fleet.settle();
    block_on(async {
        let mut frozen = PgConnection::connect(&fleet.database.url).await.unwrap();
        let lock = "SET application_name = 'thrice'; BEGIN; SELECT FROM heads FOR UPDATE;
            SET LOCAL idle_in_transaction_session_timeout = '1s'";
        sqlx::raw_sql(lock).execute(&mut frozen).await.unwrap();
        let _copy = frozen.copy_in_raw("COPY decided_items FROM STDIN").await.unwrap();
        let go_on = || {
            fleet.import(&[failing("after", "yaml")]);
            fleet.settle();
        };
        std::thread::scope(|threads| threads.spawn(go_on).join().unwrap());
    });
    assert_eq!(fleet.number("SELECT count(*) FROM runs"), 2);
}
