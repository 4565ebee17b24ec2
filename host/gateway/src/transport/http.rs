//! The HTTP listener, its connections and its routes.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::header::CONNECTION;
use http::request::Parts;
use http::{HeaderValue, Request, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};

use super::body::{self, Response};
use super::connections::{Connections, Seat};
use super::endpoint;
use super::health::Health;
use super::socket::Socket;
use crate::auth::Guard;
use crate::client::Edge;
use crate::shutdown::Shutdown;
use crate::telemetry;

/// Also how long a connection may be idle: longer than load balancers keep one, so they close first.
const HEADER_TIMEOUT: Duration = Duration::from_secs(620);
const TEXT: &str = "text/plain; charset=utf-8";

struct Site {
    guard: Guard,
    edge: Arc<Edge>,
    health: Health,
    shutdown: Shutdown,
}

pub async fn serve(
    listener: TcpListener,
    guard: Guard,
    edge: Arc<Edge>,
    health: Health,
    shutdown: &Shutdown,
) {
    let site = Arc::new(Site { guard, edge, health, shutdown: shutdown.clone() });
    let connections = Connections::new(site.edge.budget.descriptors.connections);
    while let Some(accepted) = shutdown.draining.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, peer)) => {
                let seat = shutdown.draining.run_until_cancelled(connections.seat()).await;
                let Some(seat) = seat else { return };
                shutdown.tracker.spawn(connection(site.clone(), stream, peer, seat));
            }
            Err(error) => {
                // Most likely the process is out of descriptors, and that passes.
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn connection(site: Arc<Site>, stream: TcpStream, peer: SocketAddr, seat: Seat) {
    _ = stream.set_nodelay(true);
    let service = hyper::service::service_fn(|request: Request<Incoming>| async {
        let (parts, body) = request.into_parts();
        let mut response = site.route(&parts, body, peer, &seat).await;
        site.guard.cors(&parts).into_iter().for_each(|cors| response.headers_mut().extend(cors));
        if site.shutdown.leaving.is_cancelled() {
            // The client's next request then goes through its load balancer again.
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok::<_, Infallible>(response.map(|body| seat.watch(body)))
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    let stream = Socket::new(stream, &seat, site.edge.budget.patience);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    // A token of its own, because every wake-up locks it.
    let draining = site.shutdown.draining.child_token();
    tokio::select! {
        biased;
        _ = &mut connection => return,
        () = seat.until_shed() => return,
        () = draining.cancelled() => connection.as_mut().graceful_shutdown(),
    }
    tokio::select! {
        _ = &mut connection => {}
        // Long enough for the error that ends a call when the upstream stops.
        () = async {
            site.shutdown.stopping.cancelled().await;
            tokio::time::sleep(Duration::from_millis(400)).await;
        } => {}
    }
}

impl Site {
    async fn route(
        &self,
        request: &Parts,
        body: Incoming,
        peer: SocketAddr,
        seat: &Seat,
    ) -> Response {
        if let Some(response) = self.guard.route(request) {
            return response.map(body::whole);
        }
        match request.uri.path() {
            "/mcp" | "/mcp/" => match self.guard.admit(request, peer).await {
                Ok(admission) if !seat.occupy(&admission.owner) => {
                    Box::pin(endpoint::refuse_as_crowded(body)).await
                }
                Ok(admission) => endpoint::serve(&self.edge, admission, request, body).await,
                Err(refusal) => refusal.map(body::whole),
            },
            "/healthz" => body::response(StatusCode::OK, TEXT, "ok\n".into()),
            "/readyz" => match Box::pin(self.health.unready()).await {
                None => body::response(StatusCode::OK, TEXT, "ready\n".into()),
                Some(why) => {
                    body::response(StatusCode::SERVICE_UNAVAILABLE, TEXT, format!("{why}\n"))
                }
            },
            "/metrics" => match self.guard.admit_scraper(request, peer) {
                Ok(()) => {
                    let metrics = Box::pin(self.health.metrics()).await;
                    body::response(StatusCode::OK, telemetry::METRICS_CONTENT_TYPE, metrics)
                }
                Err(refusal) => refusal.map(body::whole),
            },
            _ => body::response(
                StatusCode::NOT_FOUND,
                TEXT,
                "not found; MCP is served at /mcp\n".into(),
            ),
        }
    }
}
