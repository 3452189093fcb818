//! Stands between Thrice and PostgreSQL, and can lose the reply to a COMMIT.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
};

pub struct CommitLoser {
    pub url: String,
    armed: Arc<AtomicBool>,
}

impl CommitLoser {
    pub fn before(url: &str) -> Self {
        let mut url: reqwest::Url = url.parse().unwrap();
        let server = url.socket_addrs(|| Some(5432)).unwrap()[0];
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        url.set_query(Some("sslmode=disable"));
        let armed = Arc::new(AtomicBool::new(false));
        let shared = armed.clone();
        thread::spawn(move || {
            for (client, server) in listener
                .incoming()
                .flatten()
                .filter_map(|client| Some((client, TcpStream::connect(server).ok()?)))
            {
                let is_doomed = Arc::new(AtomicBool::new(false));
                let (armed, dooms) = (shared.clone(), is_doomed.clone());
                pump(&client, &server, move |bytes| {
                    if bytes.ends_with(b"COMMIT\0") && armed.swap(false, SeqCst) {
                        dooms.store(true, SeqCst);
                    }
                    true
                });
                pump(&server, &client, move |_| !is_doomed.load(SeqCst));
            }
        });
        Self { url: url.into(), armed }
    }

    /// The next COMMIT takes effect, but its sender sees only a broken connection.
    pub fn arm(&self) {
        self.armed.store(true, SeqCst);
    }

    pub fn is_armed(&self) -> bool {
        self.armed.load(SeqCst)
    }
}

/// Copies on a thread of its own, until either end closes or `passes` refuses some bytes.
pub fn pump(from: &TcpStream, to: &TcpStream, passes: impl Fn(&[u8]) -> bool + Send + 'static) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    thread::spawn(move || -> io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(read @ 1..) = from.read(&mut buffer) {
            if !passes(&buffer[..read]) || to.write_all(&buffer[..read]).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Both)
    });
}
