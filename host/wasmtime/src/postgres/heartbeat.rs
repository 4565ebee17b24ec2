//! Keeps a node's lease while its instance or its runtime is busy with large payloads.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use super::connections::{Connections, Rows};
use crate::bindings::postgres::Statement;
use crate::bindings::sql::DatabaseError;

/// A node that is stuck for good must lose its lease in the end.
const LONGEST_STALL: Duration = Duration::from_secs(90);

/// One thread for the whole process, which runs nothing but urgent statements.
static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().expect("a runtime starts");
    let handle = runtime.handle().clone();
    let thread = std::thread::Builder::new().name("mcp-durable-lease".into());
    thread.spawn(move || runtime.block_on(std::future::pending::<()>())).expect("a thread starts");
    handle
});

/// Runs one node's urgent statements. Once every clone is dropped, nothing more is repeated.
#[derive(Clone)]
pub(super) struct Heartbeats {
    connections: Arc<Connections>,
    sent: Arc<AtomicU64>,
}

impl Heartbeats {
    pub fn new(connections: Arc<Connections>) -> Self {
        Self { connections, sent: Arc::default() }
    }

    /// With an `interval` the statement is a heartbeat, which is repeated while the next is late.
    pub async fn run(&self, statement: Statement, interval: Option<Duration>) -> Rows {
        let (connections, sent) = (self.connections.clone(), Arc::downgrade(&self.sent));
        let beat = interval.map(|interval| (interval, self.sent.fetch_add(1, Relaxed) + 1));
        let (reply, rows) = oneshot::channel();
        RUNTIME.spawn(async move {
            let _ = reply.send(connections.run(statement.clone()).await);
            let Some((interval, number)) = beat else { return };
            // A node that has closed must not keep its connection while this sleeps.
            let pool = Arc::downgrade(&connections);
            drop(connections);
            let began = Instant::now();
            while began.elapsed() < LONGEST_STALL {
                tokio::time::sleep(interval * 3 / 2).await;
                if sent.upgrade().is_none_or(|sent| sent.load(Relaxed) != number) {
                    return;
                }
                let Some(connections) = pool.upgrade() else { return };
                let _ = connections.run(statement.clone()).await;
            }
        });
        let lost = |_| Err(DatabaseError { sqlstate: None, message: "the driver panicked".into() });
        rows.await.unwrap_or_else(lost)
    }
}
