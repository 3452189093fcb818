//! One PostgreSQL server that trusts loopback.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use nix::unistd::{Uid, User};
use serde::{Deserialize, Serialize};

use crate::{free_ports, programs, run};

#[derive(Serialize, Deserialize)]
pub struct Postgres {
    folder: PathBuf,
    port: u16,
}

/// PostgreSQL refuses to run as root.
fn stand_in() -> Result<Option<User>> {
    Uid::effective()
        .is_root()
        .then(|| {
            User::from_name("nobody")?.context("there is no user `nobody` to run PostgreSQL as")
        })
        .transpose()
}

impl Postgres {
    pub(crate) fn create(folder: &Path) -> Result<Self> {
        let [port] = free_ports()?;
        let postgres = Self { folder: folder.to_owned(), port };
        fs::create_dir_all(folder)?;
        if let Some(user) = stand_in()? {
            chown(folder, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
        }
        run(postgres.program("initdb")?.args([
            "--username=thrice",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        ]))?;
        postgres.configure(&format!("listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = ''\nmax_connections = 300\nshared_buffers = 1GB"))?;
        Ok(postgres)
    }

    pub fn url(&self) -> String {
        format!("postgres://thrice@127.0.0.1:{}/thrice", self.port)
    }

    fn configure(&self, settings: &str) -> Result<()> {
        Ok(writeln!(
            File::options().append(true).open(self.folder.join("postgresql.conf"))?,
            "{settings}"
        )?)
    }

    fn as_owner(&self, program: &Path) -> Result<Command> {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env("PGDATA", &self.folder);
        if let Some(user) = stand_in()? {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        Ok(command)
    }

    fn program(&self, name: &str) -> Result<Command> {
        self.as_owner(&programs::postgres_folder()?.join(name))
    }

    pub(crate) fn create_database(&self) -> Result<()> {
        run(self.program("createdb")?.args([
            "--host=127.0.0.1",
            &format!("--port={}", self.port),
            "--username=thrice",
            "thrice",
        ]))
    }

    pub fn start(&self) -> Result<()> {
        run(self.program("pg_ctl")?.args(["start", "--wait", "--log=server.log"]))
    }

    /// Stops without a checkpoint, so that the next start must recover.
    pub fn crash(&self) -> Result<()> {
        if !self.folder.join("postmaster.pid").exists() {
            return Ok(());
        }
        run(self.program("pg_ctl")?.args(["stop", "--wait", "--mode=immediate"]))
    }

    /// Restarts with a new self-signed certificate for `localhost`, whose path it returns.
    pub fn restart_with_tls(&self) -> Result<PathBuf> {
        let request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout server.key -out server.crt";
        run(self.as_owner(&programs::find("openssl", "openssl")?)?.args(request.split(' ')))?;
        self.configure("ssl = on")?;
        self.crash()?;
        self.start()?;
        Ok(self.folder.join("server.crt"))
    }
}
