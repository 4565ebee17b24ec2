//! Fails the overdue tasks that nobody looks at, and deletes discarded ones.

use futures::future::try_join_all;

use crate::call::Call;
use crate::database::Sending;
use crate::database::statements::{Overdue, Sweep};
use crate::error::Result;

/// Small enough that no batch holds its locks or a connection for long.
const SWEEP_BATCH: u64 = 2000;
/// Deleting old rows floods the write-ahead log, which every commit waits behind. With this rest
/// between batches, a node still sweeps twice as fast as it can create.
const SWEEP_REST_MS: u64 = 30;

impl Call {
    pub async fn sweep(&self) -> Result<u64> {
        let (database, how) = (&self.node.database, Sending::USUAL.slow().serving(self.id));
        // These come first, so that each one's end is reported before it is deleted.
        loop {
            let overdue = database.run(Overdue { most: SWEEP_BATCH }, how).await?;
            try_join_all(overdue.iter().map(|row| self.expire(row.id))).await?;
            if (overdue.len() as u64) < SWEEP_BATCH {
                break;
            }
        }
        let mut total = 0;
        loop {
            let swept = database.one(Sweep { most: SWEEP_BATCH }, how).await?.swept;
            total += swept;
            if swept < SWEEP_BATCH {
                return Ok(total);
            }
            // Someone who asked for a sweep is waiting for it.
            if self.id.is_none() {
                self.node.runtime.sleep(SWEEP_REST_MS).await;
            }
        }
    }
}
