//! What the black-box tests share: the binary, the conformance cases and a seeded workload.

mod browser;
pub mod conformance;
pub mod corrections;
pub mod fleet;
mod http;
pub mod loads;
mod lock;
pub mod otlp;
mod proxy;
pub mod site;
mod thrice;
pub mod workload;

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

pub use browser::{Browser, Key};
pub use fleet::{Database, Fleet};
pub use http::stand_in;
pub use lock::WriteLock;
pub use proxy::{CommitLoser, pump};
pub use site::Site;
pub use thrice::{Ran, Running, Thrice};

/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// Runs `test` on a SQLite file, and then on PostgreSQL.
pub fn on_both_databases(test: impl Fn(&Thrice)) {
    test(&Thrice::default());
    let database = Database::default();
    let thrice = Thrice::default().with("DB", &database.url);
    thrice.text(&["migrate"]);
    test(&thrice);
}

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Polls until `look` finds something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        // A look may start a process or a connection, so a long wait takes fewer.
        let pause =
            (start.elapsed() / 5).clamp(Duration::from_millis(30), Duration::from_millis(500));
        std::thread::sleep(pause);
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}
