//! Thrice over HTTP: the API under `/v1`, and the review pages. Both only relay to the desk.

mod api;
mod health;
mod limits;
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
    doorkeeper: api::doorkeeper::Doorkeeper,
    intake: api::intake::Intake,
    load: limits::Load,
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
    Results::default().count();
    let intake = api::intake::Intake::start(desk.clone());
    let gateway = Arc::new(Gateway {
        doorkeeper: api::doorkeeper::Doorkeeper::start(desk.clone()),
        desk,
        intake,
        load: limits::Load::new(limits),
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
        .with_state(gateway)
        // Probes must answer under any load.
        .merge(health.routes())
}
