//! What an owner's requests may keep in memory.
//!
//! One budget covers every large value: bodies being read, calls held, results on their way to the
//! database, and replies and notifications being written. Subscriptions are counted apart.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::descriptors::Descriptors;
use super::pool::{Charge, Pool};
use super::quota::{Quota, Usage};
use crate::options::Options;
use crate::wire::RpcError;

/// A value up to this size is not counted, so a small call never waits behind large ones. The limit
/// on connections bounds how many there are.
pub const SMALL: usize = 64 << 10;

/// A value that is in memory already cannot wait elsewhere, so its owner may hold more: up to about
/// three quarters of the budget.
const IN_HAND_MULTIPLE: usize = 3;

/// A resource's URI is kept in memory, so a long one counts once more for each of these.
const URI_BYTES: usize = 1024;

/// What a request of this size counts as. It is copied for the upstream and for the database, while a
/// reply is written as it is.
pub fn request_cost(bytes: usize) -> usize {
    if bytes > SMALL { bytes.saturating_mul(2) } else { bytes }
}

/// On its way into the database a result is copied about this many times.
const RESULT_COPIES: usize = 3;

/// An upstream's message up to this size is read without a pause.
pub const UNPACED: usize = 2 << 20;

/// The longest pause in reading a stream that all owners' calls share.
const SHARED_PAUSE: Duration = Duration::from_secs(10);

pub struct Budget {
    pool: Pool,
    /// Results between the upstream and the database. It sets the pace at which they are read.
    arriving: Pool,
    subscriptions: Quota,
    pub descriptors: Descriptors,
    /// How long a client's request waits for room.
    pub patience: Duration,
}

/// One owner's use of the budget.
#[derive(Clone)]
pub struct Account {
    budget: Arc<Budget>,
    owner: Arc<str>,
}

/// The owner's share of the budget is taken.
#[derive(Debug, thiserror::Error)]
#[error("this owner's large requests and unread replies fill their share of max-queued-bytes")]
pub struct NoRoom;

impl From<NoRoom> for RpcError {
    fn from(no_room: NoRoom) -> Self {
        Self::retryable(no_room.to_string())
    }
}

impl Budget {
    /// It lowers the options' limits on running calls if there are too few descriptors for them.
    pub fn new(options: &mut Options) -> Self {
        Self {
            descriptors: Descriptors::fit(options),
            arriving: Pool::new(options.max_queued_bytes),
            pool: Pool::new(options.max_queued_bytes),
            subscriptions: Quota::new(options.max_subscriptions_per_owner as usize),
            patience: options.client_timeout,
        }
    }

    /// Waits while the database is behind with large results. Whoever reads a stream that all owners
    /// share calls this after each message, since the next may be as large.
    pub async fn pace(&self, last_bytes: usize) {
        if last_bytes > UNPACED {
            _ = Box::pin(timeout(SHARED_PAUSE, self.arriving.until_mostly_free())).await;
        }
    }

    pub fn account(self: &Arc<Self>, owner: &Arc<str>) -> Account {
        Account { budget: self.clone(), owner: owner.clone() }
    }
}

/// A small value gets no charge.
impl Account {
    /// Room for a value that is still elsewhere, however long that takes.
    pub async fn wait_for(&self, bytes: usize) -> Option<Charge> {
        if bytes <= SMALL {
            return None;
        }
        Some(Box::pin(self.budget.pool.take(&self.owner, bytes)).await)
    }

    /// The same, for a request that can be refused and sent again.
    pub async fn ask_for(&self, bytes: usize) -> Result<Option<Charge>, NoRoom> {
        Box::pin(timeout(self.budget.patience, self.wait_for(bytes))).await.map_err(|_| NoRoom)
    }

    /// Room for a value that is in memory already, and that can be let go if there is none.
    pub fn try_keep(&self, bytes: usize) -> Result<Option<Charge>, NoRoom> {
        let take = || self.budget.pool.try_take(&self.owner, bytes, IN_HAND_MULTIPLE).ok_or(NoRoom);
        (bytes > SMALL).then(take).transpose()
    }

    /// Counts a value that must not be lost, even beyond the budget. Others then wait for it to go.
    pub fn keep(&self, bytes: usize) -> Option<Charge> {
        (bytes > SMALL).then(|| self.budget.pool.overdraw(&self.owner, bytes))
    }

    /// Counts a result until it is stored.
    pub fn keep_result(&self, bytes: usize) -> Option<[Charge; 2]> {
        let kept = self.keep(bytes)?;
        Some([kept, self.budget.arriving.overdraw(&self.owner, bytes * RESULT_COPIES)])
    }

    /// Waits for this owner's turn to read a large response that belongs to one call alone. The tool
    /// has run, so a turn that is long in coming is not waited for.
    pub async fn turn_to_read(&self, bytes: usize) -> Option<Charge> {
        let turn = self.budget.arriving.take(&self.owner, bytes.saturating_mul(RESULT_COPIES));
        Box::pin(timeout(self.budget.patience, turn)).await.ok()
    }

    /// Counts one subscription to some tasks and resources. One that names none counts as one.
    pub fn subscribe<'a>(
        &self,
        tasks: usize,
        uris: impl IntoIterator<Item = &'a str>,
    ) -> Result<Usage, RpcError> {
        let amount = tasks + uris.into_iter().map(|uri| 1 + uri.len() / URI_BYTES).sum::<usize>();
        let quota = &self.budget.subscriptions;
        quota.try_take(&self.owner, amount.max(1)).ok_or_else(|| {
            let limit = quota.limit;
            let cause = format!("this would pass the limit max-subscriptions-per-owner ({limit})");
            // No wait helps a subscription that is over the limit by itself.
            if amount > limit {
                RpcError::invalid_params(cause)
            } else {
                RpcError::retryable(cause)
            }
        })
    }
}
