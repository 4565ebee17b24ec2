//! A small HTTP server for the program's own pages. MCP is served by the gateway, not here.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::header::{HOST, ORIGIN};
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderMap, Request, Response};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;

pub type Reply = Response<Full<Bytes>>;

/// `flag` is the option that chose the address.
pub async fn listen(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    listener.with_context(|| format!("cannot listen on {address} (choose another with {flag})"))
}

pub async fn serve<F: Future<Output = Reply> + Send + 'static>(
    listener: TcpListener,
    answer: impl Fn(Parts, SocketAddr) -> F + Clone + Send + 'static,
) -> Infallible {
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            // Most likely the process is out of descriptors, and that passes.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        _ = stream.set_nodelay(true);
        let answer = answer.clone();
        let service = hyper::service::service_fn(move |request: Request<_>| {
            let reply = answer(request.into_parts().0, peer);
            async { Ok::<_, Infallible>(reply.await) }
        });
        let mut http = http1::Builder::new();
        tokio::spawn(http.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service));
    }
}

/// Tells a request that was meant for this machine from one that another site's page has caused.
/// `Host` may have any port, because a tunnel can change it. `Origin`, if sent, must match it.
pub fn is_for_this_machine(headers: &HeaderMap) -> bool {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let is_local = host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name == "localhost" || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    });
    let own = format!("http://{host}");
    is_local && headers.get_all(ORIGIN).iter().all(|origin| *origin == own)
}
