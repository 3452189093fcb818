//! `/healthz`, `/readyz` and `/metrics`, for every service.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use thrice_store::Store;
use thrice_trouble::Service;

const DATABASE_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Health {
    service: Service,
    store: Arc<OnceLock<Store>>,
}

impl Health {
    pub fn new(service: Service) -> Self {
        Self { service, store: Arc::default() }
    }

    /// Until this is called, the service is not ready.
    pub fn watch(&self, store: Store) {
        self.store.get_or_init(|| store);
    }

    /// A restart mends no other server, so only `/readyz` looks at them.
    pub fn routes(&self) -> Router {
        Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(ready))
            .route("/metrics", get(metrics))
            .with_state(self.clone())
    }
}

async fn metrics() -> impl IntoResponse {
    let (content_type, text) = thrice_telemetry::prometheus_text();
    ([(header::CONTENT_TYPE, content_type)], text)
}

/// Anyone may ask, so the answer names jobs and no causes. Those are in the log.
async fn ready(State(Health { service, store }): State<Health>) -> (StatusCode, String) {
    let mut stalled = service.stalled();
    let answers = match store.get() {
        Some(store) => tokio::time::timeout(DATABASE_WAIT, store.read())
            .await
            .is_ok_and(|snapshot| snapshot.is_ok()),
        None => false,
    };
    stalled.extend((!answers && !stalled.contains(&"database")).then_some("database"));
    stalled.extend(service.is_stopping().then_some("stopping"));
    if stalled.is_empty() {
        (StatusCode::OK, "ready\n".to_owned())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {}\n", stalled.join(", ")))
    }
}
