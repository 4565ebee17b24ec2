//! `--metrics-listen`: the metrics on a port that the clients' proxy does not lead to.

use std::convert::Infallible;
use std::net::SocketAddr;

use http::StatusCode;
use http::header::{CONTENT_TYPE, HeaderValue};
use http::request::Parts;
use ipnet::IpNet;
use mcp_durable::Store;
use mcp_durable_gateway::telemetry::{METRICS_CONTENT_TYPE, render_metrics};
use tokio::net::TcpListener;

use crate::web::{self, Reply};

/// Serves this machine, and the addresses in `scrapers`.
pub async fn serve(listener: TcpListener, store: Store, scrapers: Vec<IpNet>) -> Infallible {
    let answer = move |request: Parts, peer: SocketAddr| {
        let peer = peer.ip().to_canonical();
        let is_allowed = scrapers.iter().any(|network| network.contains(&peer))
            || peer.is_loopback() && web::is_for_this_machine(&request.headers);
        let store = store.clone();
        async move {
            let (status, content_type, body) = match request.uri.path() {
                _ if !is_allowed => {
                    (StatusCode::FORBIDDEN, "text/plain", "see --allow-metrics".into())
                }
                "/metrics" => (StatusCode::OK, METRICS_CONTENT_TYPE, render_metrics(&store).await),
                _ => (StatusCode::NOT_FOUND, "text/plain", "only /metrics is served here".into()),
            };
            let mut reply = Reply::new(body.into());
            *reply.status_mut() = status;
            reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
            reply
        }
    };
    web::serve(listener, answer).await
}
