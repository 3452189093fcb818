//! Thrice over HTTP: the API under `/v1`, and the review pages. Both only relay to the desk.

mod api;
mod health;
mod limits;
mod metrics;
mod pages;
mod problem;
mod server;

use std::sync::Arc;

pub use api::{events::Results, openapi};
use axum::{Router, middleware};
pub use health::Health;
pub use limits::Limits;
pub use problem::Problem;
pub use server::serve;
use thrice_desk::{Desk, brief::Policy};

struct Gateway {
    desk: Desk,
    intake: api::intake::Intake,
    load: limits::Load,
    metrics: metrics::Metrics,
    policy: Policy,
    /// Whether browsers reach the pages over HTTPS, so that the cookie must never leave it.
    is_https: bool,
}

type Shared = Arc<Gateway>;

/// Must be called inside a runtime.
pub fn routes(
    desk: Desk,
    health: &Health,
    limits: Limits,
    policy: Policy,
    is_https: bool,
) -> Router {
    let intake = api::intake::Intake::start(desk.clone());
    let gateway = Arc::new(Gateway {
        desk,
        intake,
        load: limits::Load::new(limits),
        metrics: metrics::Metrics::new(),
        policy,
        is_https,
    });
    api::routes()
        .merge(pages::routes())
        .layer(
            tower_http::decompression::RequestDecompressionLayer::new()
                .pass_through_unaccepted(true),
        )
        .layer(middleware::from_fn_with_state(gateway.clone(), limits::admit))
        // Probes must answer under any load.
        .route("/metrics", axum::routing::get(metrics::show))
        .with_state(gateway)
        .merge(health.routes())
}
