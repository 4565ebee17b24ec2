//! What all processes and sessions of the upstream share.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::catalog::Catalog;
use super::changes::Changes;
use super::sole_client::SoleClient;
use crate::budget::Budget;
use crate::options::{Options, Upstream};

pub struct Context {
    pub options: Options,
    pub budget: Arc<Budget>,
    pub catalog: Catalog,
    pub changes: Changes,
    pub sole_client: watch::Sender<Option<Arc<SoleClient>>>,
    /// Whether the upstream has been seen to ask a question without naming its call.
    pub asks_unnamed: AtomicBool,
    /// Ends every process and session.
    pub stop: CancellationToken,
    /// The work that a stop waits for.
    pub tracker: TaskTracker,
    next_id: AtomicU64,
}

impl Context {
    pub fn new(options: Options, budget: Arc<Budget>) -> Arc<Self> {
        // Ids start at a large random number that still fits 32 bits. They then clash neither with
        // another node's in a session that both use, nor with one in JSON that a tool prints.
        let first_id = (1 << 20) + RandomState::new().hash_one(()) % (1 << 29);
        Arc::new(Self {
            options,
            budget,
            catalog: Catalog::default(),
            changes: Changes::new(),
            sole_client: watch::Sender::default(),
            asks_unnamed: AtomicBool::new(false),
            stop: CancellationToken::new(),
            tracker: TaskTracker::new(),
            next_id: AtomicU64::new(first_id),
        })
    }

    /// A later request always has a higher id.
    pub fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    pub fn is_http(&self) -> bool {
        matches!(self.options.upstream, Upstream::Http { .. })
    }

    /// The largest result, with room for its envelope.
    pub fn max_message_bytes(&self) -> usize {
        self.options.max_result_bytes.saturating_add(64 * 1024)
    }

    pub async fn stop(&self) {
        self.stop.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}
