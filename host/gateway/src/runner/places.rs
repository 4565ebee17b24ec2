//! The places for the tool calls that a node runs at once, in a task or not.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::budget::{Descriptors, Quota, Usage};
use crate::options::Options;
use crate::wire::RpcError;

/// How often a waiting task looks whether one of its owner's calls has ended.
const RECHECK: Duration = Duration::from_millis(50);

/// A running call's place on the node and among its owner's. Only tool calls need one.
pub type Place = Option<(OwnedSemaphorePermit, Usage)>;

pub struct Places {
    node: Arc<Semaphore>,
    owners: Quota,
    /// Whether an owner's further calls are queued and not refused. They are when their limit comes
    /// from a lack of descriptors, since the operator allows more.
    pub queues_excess: bool,
}

impl Places {
    pub fn new(options: &Options, descriptors: Descriptors) -> Self {
        Self {
            node: Arc::new(Semaphore::new(options.max_running as usize)),
            owners: Quota::new(options.max_running_per_owner as usize),
            queues_excess: descriptors.limits_owners,
        }
    }

    pub fn try_take(&self, owner: &Arc<str>) -> Place {
        let usage = self.owners.try_take(owner, 1)?;
        Some((self.node.clone().try_acquire_owned().ok()?, usage))
    }

    pub async fn take(&self, owner: &Arc<str>) -> Place {
        loop {
            if let Some(usage) = self.owners.try_take(owner, 1) {
                return Some((self.node.clone().acquire_owned().await.ok()?, usage));
            }
            tokio::time::sleep(RECHECK).await;
        }
    }

    pub fn is_node_full(&self) -> bool {
        self.node.available_permits() == 0
    }

    /// Refuses a new call whose owner runs as many as they may.
    pub fn check(&self, owner: &Arc<str>) -> Result<(), RpcError> {
        if self.queues_excess || !self.owners.is_used_up(owner) {
            return Ok(());
        }
        let limit = self.owners.limit;
        Err(RpcError::retryable(format!(
            "another running call would pass the limit max-running-per-owner ({limit})"
        )))
    }
}
