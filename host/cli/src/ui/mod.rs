//! `mcp-durable ui`: the operator's page, and the small JSON API behind it.

mod api;
mod assets;
mod gate;
mod history;
mod reply;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use http::StatusCode;
use tokio::net::TcpListener;

use crate::database::Database;
use crate::signals::Signals;
use crate::terminal;
use crate::web::{self, Reply};
use api::Api;
use gate::Gate;
use reply::Problem;

/// Listens before the database is started, so that a mistake shows at once.
pub async fn listen(address: SocketAddr) -> Result<TcpListener> {
    ensure!(
        address.ip().to_canonical().is_loopback(),
        "the page shows every owner's data, so it listens only on loopback: \
         reach it with `ssh -L` or `kubectl port-forward`"
    );
    web::listen(address, "--listen").await
}

pub async fn run(listener: TcpListener, database: Database) -> Result<()> {
    let mut signals = Signals::catch()?;
    let site = Arc::new(Site { gate: Gate::new()?, api: Api::new(&database) });
    let link = format!("http://{}/#secret={}", listener.local_addr()?, site.gate.secret());
    terminal::print(&format!("The operator's page is at {link}"))?;
    let shared = site.clone();
    let answer = move |request, _| {
        let site = shared.clone();
        async move { site.route(&request).await.unwrap_or_else(Problem::reply) }
    };
    tokio::select! {
        () = signals.next() => Ok(()),
        never = web::serve(listener, answer) => match never {},
        never = site.api.sample() => match never {},
        never = database.supervise() => match never {},
    }
}

struct Site {
    gate: Gate,
    api: Api,
}

impl Site {
    async fn route(&self, request: &http::request::Parts) -> Result<Reply, Problem> {
        if !web::is_for_this_machine(&request.headers) {
            return Err(Problem(
                StatusCode::FORBIDDEN,
                "this Host or Origin is not the page's own".into(),
            ));
        }
        let Some(path) = request.uri.path().strip_prefix("/api/") else {
            // The page's own files hold no data, so they need no secret.
            return assets::find(request.uri.path());
        };
        self.gate.check_secret(&request.headers)?;
        self.api.answer(&request.method, path, request.uri.query().unwrap_or_default()).await
    }
}
