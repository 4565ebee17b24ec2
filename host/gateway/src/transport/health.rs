//! What `/readyz` and `/metrics` report.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::shutdown::Shutdown;
use crate::telemetry;
use crate::upstream::Supervisor;
use mcp_durable::Store;

/// Probes commonly give up after a second, and then show no reason.
const READY_TIMEOUT: Duration = Duration::from_millis(800);

pub struct Health {
    store: Store,
    upstream: Arc<Supervisor>,
    leaving: CancellationToken,
}

impl Health {
    pub fn new(store: Store, upstream: Arc<Supervisor>, shutdown: &Shutdown) -> Self {
        Self { store, upstream, leaving: shutdown.leaving.clone() }
    }

    /// Why the node should get no traffic. Anyone may ask, so the details are left to the log.
    pub async fn unready(&self) -> Option<&'static str> {
        if self.leaving.is_cancelled() {
            Some("shutting down")
        } else if !self.upstream.is_up() {
            Some("the upstream is down")
        } else {
            let is_ready = matches!(timeout(READY_TIMEOUT, self.store.ready()).await, Ok(Ok(_)));
            (!is_ready).then_some("the database is not taking writes")
        }
    }

    pub async fn metrics(&self) -> String {
        telemetry::render_metrics(&self.store).await
    }
}
