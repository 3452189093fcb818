//! `thrice recorder`, `projector`, `gateway` and `serve`: processes that run until told to stop.

mod arguments;
mod process;

use anyhow::Result;
pub use arguments::{Door, Outlets, Probes, Schemas};
use process::Process;
use thrice_desk::Desk;
use thrice_kafka::Kafka;
use thrice_projector::Webhook;
use thrice_recorder::log::{Decoder, Recorder};
use thrice_store::Store;
use url::Url;

use crate::{
    Usage,
    arguments::{LogFormat, Reviewer},
    context::Context,
    terminal::{safe, say},
};

pub async fn recorder(schemas: Schemas, probes: Probes, context: &Context) -> Result<()> {
    let (kafka, decoder) = (context.needs_kafka()?, schemas.decoder(context)?);
    context.needs_named_db()?;
    let mut process = Process::start("recorder", context).await?;
    process.answer_probes(probes.listen).await?;
    let Some(store) = process.store().await? else { return Ok(()) };
    start_recorder(&mut process, store, kafka, decoder);
    process.finish().await
}

pub async fn projector(outlets: Outlets, probes: Probes, context: &Context) -> Result<()> {
    let (webhooks, kafka) =
        (outlets.webhooks(context.settings.public_url.as_ref())?, context.kafka()?);
    let mut process = Process::start("projector", context).await?;
    process.answer_probes(probes.listen).await?;
    let Some(store) = process.store().await? else { return Ok(()) };
    start_projector(
        &mut process,
        store,
        kafka.map(|kafka| (kafka, outlets.inbox_format)),
        webhooks,
    )
    .await?;
    process.finish().await
}

pub async fn gateway(door: Door, context: &Context) -> Result<()> {
    door.policy.check().map_err(Usage)?;
    let publisher = context.publisher()?;
    let mut process = Process::start("gateway", context).await?;
    let Some(store) = process.store().await? else { return Ok(()) };
    let listener = process::listen(door.listen).await?;
    start_gateway(&mut process, listener, Desk::new(store, publisher), &door, context);
    process.finish().await
}

pub async fn serve(
    door: Door,
    schemas: Schemas,
    outlets: Outlets,
    user: Reviewer,
    context: &Context,
) -> Result<()> {
    door.policy.check().map_err(Usage)?;
    let (kafka, publisher, decoder) =
        (context.kafka()?, context.publisher()?, schemas.decoder(context)?);
    kafka.iter().try_for_each(|_| context.needs_named_db())?;
    let mut process = Process::start("serve", context).await?;
    let listener = process::listen(door.listen).await?;
    let pages = context.settings.public_url.clone().map_or_else(
        || Url::parse(&format!("http://{}", listener.local_addr()?)).map_err(anyhow::Error::from),
        Ok,
    )?;
    let webhooks = outlets.webhooks(Some(&pages))?;
    let Some(store) = process.store().await? else { return Ok(()) };

    start_projector(
        &mut process,
        store.clone(),
        kafka.clone().map(|kafka| (kafka, outlets.inbox_format)),
        webhooks,
    )
    .await?;
    if let Some(kafka) = kafka {
        start_recorder(&mut process, store.clone(), kafka, decoder);
    }
    let desk = Desk::new(store, publisher);
    // Logs that are kept as JSON go to a collector, where no credential belongs.
    let shows_link = context.settings.log_format != LogFormat::Json || context.settings.json;
    let code = if shows_link {
        Some(desk.create_link(&format!("{}@serve", user.name())).await?)
    } else {
        None
    };
    start_gateway(&mut process, listener, desk, &door, context);
    if let Some(code) = code {
        show_link(&pages, &code, context)?;
    }
    process.finish().await
}

fn show_link(pages: &Url, code: &str, context: &Context) -> Result<()> {
    let link = pages.join(&format!("/sign-in?code={code}"))?;
    if context.settings.json {
        say!("{}", serde_json::json!({ "url": pages.as_str(), "sign_in": link.as_str() }));
    } else {
        say!(
            "Thrice is serving {}. This link signs you in once, within the hour:\n\n  {link}\n",
            safe(&context.settings.db.to_string())
        );
    }
    Ok(())
}

fn start_recorder(process: &mut Process, store: Store, kafka: Kafka, decoder: Decoder) {
    if decoder.keys.is_empty() {
        tracing::warn!(
            "THRICE_REVIEW_KEYS is not set, so every lesson, decision and mute on the topic is rejected"
        );
    }
    thrice_recorder::start_counting();
    process.spawn(|service| async move { Recorder { store, kafka, decoder }.run(&service).await });
}

async fn start_projector(
    process: &mut Process,
    store: Store,
    topics: Option<(Kafka, thrice_projector::Encoding)>,
    webhooks: Vec<Webhook>,
) -> Result<()> {
    for webhook in webhooks {
        let Some(own) = process.store().await? else { return Ok(()) };
        thrice_trouble::retry(|| webhook.register(&own)).await?;
        process.spawn(|service| webhook.run(own, service));
    }
    process.spawn(|service| thrice_projector::run(store, topics, service));
    Ok(())
}

fn start_gateway(
    process: &mut Process,
    listener: tokio::net::TcpListener,
    desk: Desk,
    door: &Door,
    context: &Context,
) {
    if desk.publisher().is_none() {
        thrice_recorder::start_counting();
    }
    let is_https = context.settings.public_url.as_ref().is_some_and(|url| url.scheme() == "https");
    if !is_https && !door.listen.ip().is_loopback() {
        tracing::warn!(
            "tokens cross the network in the clear; put a TLS proxy in front, and name it with --public-url"
        );
    }
    let routes =
        thrice_gateway::routes(desk, &process.health, door.limits(), door.policy, is_https);
    process.spawn(|service| async move {
        thrice_gateway::serve(listener, routes, service).await;
        Ok(())
    });
}
