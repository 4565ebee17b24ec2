//! `mcp-durable serve`.

mod banner;
mod metrics;
mod settings;

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;

use crate::telemetry::LogFormat;
use anyhow::{Context, Result, ensure};
use futures_util::FutureExt;
use mcp_durable_gateway::auth::{Access, Guard};
use mcp_durable_gateway::{Server, Upstream};
use tokio::net::TcpListener;

use super::database::{self, Database};
use super::layers::Layers;
use super::options::{GlobalOptions, ServeOptions};
use super::{nodes, stranded, terminal, web};
use crate::detach::Launcher;
use crate::signals::Signals;

struct Started {
    server: Server,
    http: Option<(TcpListener, Guard)>,
    database: Database,
}

pub async fn run(
    given: &GlobalOptions,
    options: &ServeOptions,
    layers: &Layers,
    launcher: Option<&Launcher>,
) -> Result<()> {
    let mut signals = Signals::catch()?;
    let mut client_killed = pin!(or_never(launcher.map(Launcher::gone)));
    let Started { server, http, database } = tokio::select! {
        started = start(given, options, layers, launcher) => started?,
        () = signals.next() => return Ok(()),
        () = &mut client_killed => return Ok(()),
    };

    // Spawned, so that accepting a connection and serving it need no hop between threads.
    let serving = tokio::spawn({
        let server = server.clone();
        async move {
            match http {
                Some((listener, guard)) => server.serve_http(listener, guard).await,
                None => server.serve_stdio().await,
            }
        }
    });
    let stop_serving = serving.abort_handle();
    let mut serving = pin!(futures_util::future::maybe_done(serving));
    let outlive_client = async {
        tokio::select! {
            () = &mut serving => {}
            () = client_killed => stop_serving.abort(),
        }
        launcher.inspect(|launcher| launcher.release(0));
        server.finish_work().await;
    };
    let work = async {
        tokio::select! {
            () = outlive_client => {}
            () = signals.next() => tracing::info!("stopping; signal again to skip the wait for running tools"),
        }
        server.shutdown(signals.next()).await;
    };
    tokio::select! {
        () = work => {}
        never = stranded::watch(server.store(), server.upstream()) => match never {},
        never = database.supervise() => match never {},
        never = or_never(launcher.map(|launcher| launcher.log.keep_small())) => match never {},
    }
    serving.as_mut().now_or_never();
    match serving.take_output() {
        Some(Ok(served)) => Ok(served?),
        Some(Err(error)) if error.is_panic() => Err(error.into()),
        _ => Ok(()),
    }
}

async fn or_never<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => std::future::pending().await,
    }
}

/// The quick checks come first, so that a mistake shows before anything slow has started.
async fn start(
    given: &GlobalOptions,
    options: &ServeOptions,
    layers: &Layers,
    launcher: Option<&Launcher>,
) -> Result<Started> {
    let mut gateway = options.gateway(layers)?.context(
        "name the server to stand in front of: `-- COMMAND [ARG]...`, `--upstream URL` or `--demo`",
    )?;
    let (mut http, mut address, mut hint) = (None, None, None);
    if let Some((wanted, access)) = options.http(layers)? {
        let guard = guard(access.clone(), wanted, given, layers).await?;
        let listener = web::listen(wanted, "--listen").await?;
        let bound = *address.insert(listener.local_addr()?);
        let demo = matches!(gateway.upstream, Upstream::InProcess(_));
        hint = Some(banner::line_to_try(bound, &access.authentication, demo));
        http = Some((listener, guard));
    }

    let metrics = match options.clients.metrics_listen {
        Some(address) => Some(web::listen(address, "--metrics-listen").await?),
        None => None,
    };

    let database = Database::open(given, layers).await?;
    gateway.hidden_env = options.secret_variables(&database, layers)?;
    gateway.upstream_stderr = Some(Arc::new(crate::stderr::pipe()?));
    crate::process_limits::raise_open_files();
    let about = nodes::about(address, launcher.map(|launcher| launcher.log.path()));
    let store = options.store(database.builder(), layers)?.configure(|it| it.about = Some(about));
    let server = Server::start(gateway, store).await?;
    if let Some(listener) = metrics {
        let scrapers = options.clients.allow_metrics.clone();
        tokio::spawn(metrics::serve(listener, server.store().clone(), scrapers));
    }
    let summary = banner::summary(server.upstream(), &database, address);
    match (given.log_format.unwrap_or_default(), hint) {
        (LogFormat::Json, _) => tracing::info!("{summary}"),
        (LogFormat::Text, Some(hint)) => terminal::note(&format!("{summary}\n{hint}")),
        (LogFormat::Text, None) => terminal::note(&summary),
    }
    Ok(Started { server, http, database })
}

/// Refuses a set-up that is unsafe for the address.
pub async fn guard(
    access: Access,
    address: SocketAddr,
    database: &GlobalOptions,
    layers: &Layers,
) -> Result<Guard> {
    let guard = Guard::new(access, address).await?;
    let chosen = database.data_dir.is_some() || database::named(database, layers)?.is_some();
    ensure!(
        chosen || address.ip().to_canonical().is_loopback(),
        "{address} is beyond loopback, where each node would silently get a database of its own: \
         give --database-url, or --data-dir for a single node"
    );
    Ok(guard)
}
