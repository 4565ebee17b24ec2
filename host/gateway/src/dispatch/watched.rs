//! The tasks of one subscription.
//!
//! All are watched at once, so a watch brings only a tiny state with it. A larger one is read when
//! its turn comes to be sent.

use std::collections::BTreeSet;

use futures_util::future::{self, BoxFuture};
use futures_util::stream::{self, FuturesUnordered};
use futures_util::{FutureExt, StreamExt};

use super::fetch;
use crate::request::Outlet;
use crate::store_errors::RETRY;
use mcp_durable::{Changes, ErrorKind, Fetched, Store, Task};

const TINY: u64 = 2048;
/// More first reads at once would fill the store's queue, which all owners share.
const FIRST_READS: usize = 256;

/// A task that has changed.
pub struct Changed(Changes, Fetched);

#[derive(Default)]
pub struct Watched(FuturesUnordered<BoxFuture<'static, Option<Changed>>>);

impl Watched {
    /// Starts with each task's current state, and gives the ids that were found. Another owner's
    /// task is left out, like one that does not exist.
    pub async fn add(
        &mut self,
        store: &Store,
        owner: &str,
        ids: BTreeSet<String>,
    ) -> mcp_durable::Result<Vec<String>> {
        let first = |id: String| async move {
            let mut changes = store.watch(owner, &id);
            (changes.next_within(TINY).await, changes, id)
        };
        let (mut firsts, mut found) =
            (stream::iter(ids).map(first).buffered(FIRST_READS), Vec::new());
        while let Some((state, changes, id)) = firsts.next().await {
            match state {
                Ok(state) => {
                    self.0.push(future::ready(state.map(|it| Changed(changes, it))).boxed());
                    found.push(id);
                }
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Invalid) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(found)
    }

    /// `None` once every task has ended. Safe to cancel.
    pub async fn changed(&mut self) -> Option<Changed> {
        loop {
            if let Some(changed) = self.0.next().await? {
                return Some(changed);
            }
        }
    }

    /// The task's state, unless it has been deleted meanwhile. Its watch then goes on.
    pub async fn read(
        &mut self,
        Changed(mut changes, state): Changed,
        outlet: &Outlet,
    ) -> Option<Task> {
        let task = match state {
            Fetched::Task(task) => task,
            Fetched::TooLarge { .. } => loop {
                match fetch::next(&mut changes, outlet).await {
                    Err(error) if error.is_retryable() => tokio::time::sleep(RETRY).await,
                    next => break next.ok()??,
                }
            },
        };
        self.0.push(later(changes).boxed());
        Some(task)
    }
}

async fn later(mut changes: Changes) -> Option<Changed> {
    loop {
        match changes.next_within(TINY).await {
            Err(error) if error.is_retryable() => tokio::time::sleep(RETRY).await,
            next => return Some(Changed(changes, next.ok()??)),
        }
    }
}
