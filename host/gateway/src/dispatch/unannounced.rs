//! A task that only one request knows of.

use std::sync::Arc;

use tokio_util::task::TaskTracker;

use mcp_durable::Store;

/// A task that its owner has not been told of. Unless it is kept, it goes when its request does,
/// and that stops its tool.
pub struct Unannounced {
    /// What deletes the task, until it is kept.
    cleanup: Option<(Store, TaskTracker)>,
    owner: Arc<str>,
    id: String,
}

impl Unannounced {
    pub fn new(store: &Store, tracker: &TaskTracker, owner: &Arc<str>, id: String) -> Self {
        Self { cleanup: Some((store.clone(), tracker.clone())), owner: owner.clone(), id }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn keep(mut self) {
        self.cleanup = None;
    }
}

impl Drop for Unannounced {
    fn drop(&mut self) {
        let Some((store, tracker)) = self.cleanup.take() else { return };
        let (owner, id) = (self.owner.clone(), self.id.clone());
        tracker.spawn(async move { store.delete(&owner, &id).await });
    }
}
