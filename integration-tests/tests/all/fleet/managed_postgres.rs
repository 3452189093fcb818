//! PostgreSQL as it is rented: behind a pooler, with a bundle of authorities, old, and with no superuser.

use thrice_integration_tests::{
    Database, Fleet, Site, Thrice, wait_until,
    workload::{stream, three_failing},
};
use xtask::{OwnPostgres, PgBouncer};

/// Settings for a new, empty database, whose owner `plain` may do nothing but log in.
fn as_plain_role(server: &OwnPostgres) -> Thrice {
    let admin = Thrice::default().with("DB", &server.url());
    admin.sql("CREATE ROLE plain LOGIN");
    admin.sql("CREATE DATABASE rented OWNER plain");
    admin.with("DB", &server.url().replace("thrice@", "plain@").replace("/thrice", "/rented"))
}

/// From events to a lesson, and on to retention. `thrice` must name an empty database.
fn check_the_loop(thrice: &Thrice) {
    let mut migrations = [(); 3].map(|()| thrice.spawn(&["migrate"]));
    for migration in &mut migrations {
        assert_eq!(migration.wait(), 0, "{}", migration.log());
    }
    let thrice = thrice.with("SCOPE", "default");
    thrice.import(&three_failing("a", "yaml"));
    let approved = thrice.ask(&["inbox", "approve", &thrice.top_item(), "--advice", "Install it."]);
    assert_eq!(approved["item"]["state"], "approved");
    assert_eq!(thrice.list(&["lessons", "list"]).len(), 1);

    let thrice = thrice.with("SCOPE", "");
    thrice.import(&stream(1, 200, 2));
    let state = thrice.state();
    thrice.text(&["ledger", "rebuild"]);
    assert_eq!(thrice.state(), state);

    let retention =
        ["ledger", "erase", "--before", "2026-04-01", "--all-scopes", "--yes", "--reclaim"];
    assert!(thrice.ask(&retention)["freed_bytes"].as_i64() > Some(0));
    assert_eq!(thrice.state(), state);
}

#[test]
fn everything_works_behind_pgbouncer_and_leaves_nothing_in_its_sessions() {
    let server = OwnPostgres::start(None).unwrap();
    let direct = as_plain_role(&server);
    let pooler = PgBouncer::start(&server, "plain").unwrap();
    let url = format!("postgres://plain@127.0.0.1:{}/rented", pooler.port);
    let pooled = direct.with("DB", &url);
    check_the_loop(&pooled);
    assert_eq!(direct.number("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), 0);
    assert_eq!(named_statements(&direct, &url, "c"), 0);
    let with_options = pooled.with("DB", &format!("{url}?options=-c%20work_mem%3D8MB"));
    with_options.run(&["stats"]).assert_refused(1, "ALTER ROLE");

    // Only its topics are used.
    let fleet = Fleet::new(2);
    let pooled = fleet.with("DB", &url);
    let services = ["recorder", "recorder", "projector"].map(|service| pooled.spawn(&[service]));
    let pooled = pooled.with("SCOPE", "fleet");
    pooled.import(&three_failing("b", "toml"));
    wait_until("the item", || {
        direct.number("SELECT count(*) FROM items WHERE scope = 'fleet'") == 1
    });
    let approved = pooled.ask(&["inbox", "approve", &pooled.top_item(), "--advice", "Install it."]);
    assert_eq!(approved["item"]["state"], "approved");
    wait_until("the inbox topic", || !fleet.messages("review.inbox").is_empty());
    for mut service in services {
        service.assert_running();
    }
}

/// How many the session holds in which Thrice records a run, as a trigger sees it.
fn named_statements(direct: &Thrice, url: &str, prefix: &str) -> i64 {
    direct.sql(
        "CREATE TABLE seen (statements bigint);
        CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO seen SELECT count(*) FROM pg_prepared_statements; RETURN NULL; END';
        CREATE TRIGGER look AFTER INSERT ON ledger EXECUTE FUNCTION look()",
    );
    direct.with("DB", url).import(&three_failing(prefix, "lxml"));
    let count = direct.number("SELECT max(statements) FROM seen");
    direct.sql("DROP FUNCTION look CASCADE; DROP TABLE seen");
    count
}

#[test]
fn a_direct_connection_keeps_its_prepared_statements() {
    let database = Database::default();
    let thrice = Thrice::default().with("DB", &database.url);
    thrice.text(&["migrate"]);
    assert!(named_statements(&thrice, &database.url, "a") > 0);
    let uncached = format!("{}?statement-cache-capacity=0", database.url);
    assert_eq!(named_statements(&thrice, &uncached, "b"), 0);
}

#[test]
fn any_authority_of_a_bundle_is_trusted_and_no_other() {
    let server = OwnPostgres::start(None).unwrap();
    let [first, current, next] =
        ["first", "current", "next"].map(|name| server.create_authority(name).unwrap());
    server.restart_signed_by("current").unwrap();
    let folder = Thrice::default();
    let trusting = |host: &str, file: &str| {
        let url = server.url().replace("127.0.0.1", host);
        folder.with("DB", &format!("{url}?sslmode=verify-full&sslrootcert={file}"))
    };
    for (file, text) in [
        ("right.pem", format!("\u{feff}{first}# A comment\n{current}{next}").replace('\n', "\r\n")),
        ("wrong.pem", format!("{first}{next}")),
        ("empty.pem", "Not found".to_owned()),
    ] {
        std::fs::write(folder.path(file), text).unwrap();
    }
    for (host, file, message) in [
        ("localhost", "wrong.pem", "certificate verify failed"),
        ("127.0.0.1", "right.pem", "mismatch"),
        ("localhost", "empty.pem", "empty.pem holds no certificate"),
        ("localhost", "missing.pem", "missing.pem cannot be read"),
    ] {
        trusting(host, file).run(&["migrate"]).assert_refused(1, message);
    }

    let thrice = trusting("localhost", "right.pem");
    thrice.text(&["migrate"]);
    thrice.import(&three_failing("a", "yaml"));
    let site = Site::start(&thrice, &["serve"]);
    let token = site.token("reviewer", &[]);
    let can_read = || site.get("/v1/scopes/default/stats", &token).0 == 200;
    assert!(can_read());
    server.restart_signed_by("next").unwrap();
    wait_until("the running service to trust the next authority", can_read);
}

#[test]
fn postgresql_14_works_with_a_plain_role() {
    let server = OwnPostgres::start(Some(14)).unwrap();
    let thrice = as_plain_role(&server);
    assert_eq!(thrice.number("SELECT current_setting('server_version_num')::bigint / 10000"), 14);
    check_the_loop(&thrice);
    thrice.run(&["migrate", "--analyst-role", "analysts"]).assert_refused(1, "administrator");
    thrice.with("DB", &server.url()).sql("CREATE ROLE analysts");
    thrice.text(&["migrate", "--analyst-role", "analysts"]);
    let views = thrice.sql("SELECT viewname::text FROM pg_views WHERE schemaname = 'public'");
    assert!(!views.is_empty());
    for view in views {
        thrice.sql(&format!("SELECT v::text FROM {} v", view[0].as_str().unwrap()));
    }
}

#[test]
fn postgresql_13_is_refused_and_left_untouched() {
    let server = OwnPostgres::start(Some(13)).unwrap();
    let thrice = as_plain_role(&server);
    thrice.run(&["migrate"]).assert_refused(1, "needs PostgreSQL 14 or newer");
    assert_eq!(thrice.number("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), 0);
}
