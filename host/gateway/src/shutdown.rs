//! The stages of a node's shutdown, which every part can watch.

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

/// Clones share one shutdown. Its stages are cancelled in the order of the fields.
#[derive(Clone, Default)]
pub struct Shutdown {
    /// The node is unready and starts no more tasks, but still answers while its work ends.
    pub leaving: CancellationToken,
    /// The listener closes, streams end, and tasks that another node can run are handed over.
    pub draining: CancellationToken,
    /// The grace period is over, and whatever still runs is given up.
    pub stopping: CancellationToken,
    /// Work that would be lost if the node went: the node keeps answering until it has ended.
    pub unmovable: TaskTracker,
    /// Connections and requests: what must end before the store closes.
    pub tracker: TaskTracker,
}

impl Shutdown {
    /// Keeps the node answering until a request ends. One that arrives while the node is leaving
    /// does not, or steady traffic would keep the node for ever. Its connection is still waited for.
    pub fn hold(&self) -> Option<TaskTrackerToken> {
        (!self.leaving.is_cancelled()).then(|| self.unmovable.token())
    }
}
