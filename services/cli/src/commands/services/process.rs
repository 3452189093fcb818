//! What every service's process does: logs, signals, probes, its database, and a clean end.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context as _, Result};
use thrice_gateway::Health;
use thrice_store::{Location, Open, Store};
use thrice_telemetry::Telemetry;
use thrice_trouble::Service;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};
use tracing_subscriber::EnvFilter;

use crate::{Usage, arguments::LogFormat, context::Context};

/// A stop that takes longer is waiting for a server that is away. What is committed is safe.
const STOP_WAIT: Duration = Duration::from_secs(15);

pub struct Process {
    pub health: Health,
    service: Service,
    telemetry: Telemetry,
    db: Location,
    stores: Vec<Store>,
    jobs: JoinSet<thrice_trouble::Result<()>>,
}

impl Process {
    pub async fn start(name: &str, context: &Context) -> Result<Self> {
        context.refuse_server()?;
        start_logging(context.settings.log_format);
        let service = Service::default();
        let jobs = service.clone();
        let telemetry = Telemetry::start(name, move || jobs.stalled().len())
            .map_err(|fault| Usage(fault.to_owned()))?;
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let stopping = service.clone();
        tokio::spawn(async move {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            tracing::info!("stopping");
            stopping.stop();
            tokio::time::sleep(STOP_WAIT).await;
            tracing::warn!("stopped without waiting for a server that does not answer");
            std::process::exit(0);
        });
        Ok(Self {
            health: Health::new(service.clone()),
            service,
            telemetry,
            db: context.settings.db.clone(),
            stores: Vec::new(),
            jobs: JoinSet::new(),
        })
    }

    pub async fn answer_probes(&self, address: Option<SocketAddr>) -> Result<()> {
        if let Some(address) = address {
            // They go on while the service stops, so they get a service of their own.
            tokio::spawn(thrice_gateway::serve(
                listen(address).await?,
                self.health.routes(),
                Service::default(),
            ));
        }
        Ok(())
    }

    /// Waits for the database, and gives a new pool of connections. `None` if the service stopped first.
    pub async fn store(&mut self) -> Result<Option<Store>> {
        let store =
            self.service.persist("database", || Store::open(&self.db, Open::OrCreate)).await?;
        if let Some(store) = &store {
            self.service.working("database");
            self.health.watch(store.clone());
            self.stores.push(store.clone());
        }
        Ok(store)
    }

    pub fn spawn<F: Future<Output = thrice_trouble::Result<()>> + Send + 'static>(
        &mut self,
        job: impl FnOnce(Service) -> F,
    ) {
        self.jobs.spawn(job(self.service.clone()));
    }

    /// When one job ends, for whatever cause, the others are stopped too.
    pub async fn finish(mut self) -> Result<()> {
        let mut ending = Ok(());
        while let Some(ended) = self.jobs.join_next().await {
            self.service.stop();
            ending = ending.and_then(|()| Ok(ended??));
        }
        for store in &self.stores {
            store.close().await;
        }
        self.telemetry.stop();
        ending
    }
}

fn start_logging(format: LogFormat) {
    // The operator's directives go over these, so that a mistyped one silences nothing.
    let filter = EnvFilter::new(format!(
        "info,sqlx=error,opentelemetry=warn,{}",
        std::env::var("THRICE_LOG").unwrap_or_default()
    ));
    // Reporting a closed standard error to standard error would panic.
    let log = tracing_subscriber::fmt()
        .log_internal_errors(false)
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false);
    match format {
        LogFormat::Text => log.with_ansi(console::colors_enabled_stderr()).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
}

pub async fn listen(address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; give --listen another address"))?;
    tracing::info!("listening on http://{}", listener.local_addr()?);
    Ok(listener)
}
