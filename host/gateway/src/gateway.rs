//! What all of a node's requests share, from its start to its shutdown.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::client::{Cancellable, Presences};
use super::upstream::Supervisor;
use super::wire::RpcError;
use super::{Options, Probe, Upstream, work};
use mcp_durable::handles::HandleError;
use mcp_durable::{ErrorKind, Store};

/// How long a shutdown waits for the database. After that the node's lease settles its tasks.
const HANDOVER: Duration = Duration::from_secs(5);

pub struct Gateway {
    pub options: Options,
    pub store: Store,
    pub upstream: Arc<Supervisor>,
    pub probe: Probe,
    pub presences: Presences,
    pub cancellable: Cancellable,
    /// Connections, requests and tasks: what a shutdown waits for.
    pub tracker: TaskTracker,
    /// Cancelled when a shutdown begins.
    pub draining: CancellationToken,
    /// Cancelled when its grace period is over.
    pub stopping: CancellationToken,
}

impl Gateway {
    pub fn start(
        options: Options,
        store: Store,
        upstream: Arc<Supervisor>,
        probe: Probe,
    ) -> Arc<Self> {
        let gateway = Arc::new(Self {
            options,
            store,
            upstream,
            probe,
            presences: Presences::default(),
            cancellable: Cancellable::default(),
            tracker: TaskTracker::new(),
            draining: CancellationToken::new(),
            stopping: CancellationToken::new(),
        });
        gateway.tracker.spawn(gateway.clone().take_tasks());
        gateway
    }

    pub fn is_demo(&self) -> bool {
        matches!(self.options.upstream, Upstream::Demo)
    }

    /// A handle's purpose. Services share their keys, so each has purposes of its own.
    pub fn purpose(&self, kind: &str) -> String {
        format!("mcp-durable/{kind}/{}", self.probe.service)
    }

    /// Takes the service's waiting tasks, but leaves them to other nodes while the upstream is down.
    async fn take_tasks(self: Arc<Self>) {
        while self.draining.run_until_cancelled(self.upstream.until(true)).await.is_some() {
            let mut runs = match self.store.accept().await {
                Ok(runs) => runs,
                Err(error) => {
                    tracing::warn!("cannot take waiting tasks: {error}");
                    sleep(Duration::from_secs(1)).await;
                    continue;
                }
            };
            let taking = async {
                while let Some(run) = runs.next().await {
                    work::resume(&self, run);
                }
            };
            let pausing = async {
                self.draining.run_until_cancelled(self.upstream.until(false)).await;
                _ = self.store.stop_accepting().await;
            };
            tokio::join!(taking, pausing);
        }
    }

    pub async fn shutdown(&self, hurry: impl Future<Output = ()>) {
        self.draining.cancel();
        self.tracker.close();
        tokio::select! {
            _ = timeout(self.options.grace, self.tracker.wait()) => {}
            () = hurry => {}
        }
        self.stopping.cancel();
        match timeout(HANDOVER, self.store.close()).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!("could not hand over this node's tasks: {error}"),
            Err(_) => tracing::warn!(
                "the database is not answering; other nodes will settle this node's tasks"
            ),
        }
        self.upstream.stop().await;
        // The last errors are on their way to clients.
        _ = timeout(Duration::from_millis(500), self.tracker.wait()).await;
    }
}

/// Repeats an operation of the store for as long as the database is away.
pub async fn persist<T, F: Future<Output = mcp_durable::Result<T>>>(
    mut operation: impl FnMut() -> F,
) -> mcp_durable::Result<T> {
    loop {
        match operation().await {
            Err(error) if error.is_retryable() => sleep(RETRY).await,
            outcome => return outcome,
        }
    }
}

/// The pause before the store is tried again.
pub const RETRY: Duration = Duration::from_millis(250);

impl From<mcp_durable::Error> for RpcError {
    fn from(error: mcp_durable::Error) -> Self {
        use ErrorKind::{Closed, Conflict, Invalid, Limit, NotFound};
        match error.kind() {
            NotFound | Invalid | Limit | Conflict => Self::invalid_params(error.to_string()),
            kind if kind == Closed || error.is_retryable() => Self::retryable(error.to_string()),
            _ => Self::internal(error.to_string()),
        }
    }
}

/// The error for a parameter whose handle does not read.
pub fn bad_handle(parameter: &str, error: HandleError) -> RpcError {
    match error {
        HandleError::Store(error) => error.into(),
        error => RpcError::invalid_params(format!("invalid {parameter}: {error}")),
    }
}
