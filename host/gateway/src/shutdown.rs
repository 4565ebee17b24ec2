//! The stages of a node's shutdown, which every part can watch.

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Clones share one shutdown.
#[derive(Clone, Default)]
pub struct Shutdown {
    /// Connections, requests and tasks: what a shutdown waits for.
    pub tracker: TaskTracker,
    /// Cancelled when a shutdown begins.
    pub draining: CancellationToken,
    /// Cancelled when its grace period is over.
    pub stopping: CancellationToken,
}
