//! Builds the indexes that the upgrade of a large table has left for later, without holding up calls.

use super::script;
use crate::database::statements::{ClaimIndexing, EndIndexing};
use crate::database::{Database, Sending};
use crate::error::{ErrorKind, Result};
use crate::runtime::Runtime;

/// A build reads the whole table twice, and waits for the transactions that began before it.
const BUILD_TIMEOUT_MS: u64 = 24 * 3600 * 1000;
const PAUSE_MS: u64 = 1000;

impl Database {
    /// Returns once every index is there, whichever node has built it.
    pub async fn build_indexes(&self, runtime: &Runtime) -> Result<()> {
        loop {
            let missing = self.inspect().await?.map(|it| it.missing_indexes).unwrap_or_default();
            let mut wanted = script::indexes(&self.names);
            let Some(index) = wanted.find(|index| missing.contains(&index.name)) else {
                return Ok(());
            };
            if self.run(ClaimIndexing {}, Sending::USUAL).await?.is_empty() {
                runtime.sleep(PAUSE_MS).await;
                continue;
            }
            match self.build(index).await {
                Ok(()) => _ = self.run(EndIndexing {}, Sending::USUAL).await?,
                // It gave way to a lock, or was interrupted. If the database is away, `inspect` says so.
                Err(error) if error.kind == ErrorKind::Unavailable => runtime.sleep(PAUSE_MS).await,
                Err(error) => return Err(error),
            }
        }
    }

    async fn build(&self, index: script::Index) -> Result<()> {
        let cleanup = script::drop_unfinished_indexes(&self.names);
        self.define("migrate", cleanup, Sending::ONCE).await?;
        let how = Sending::ONCE.slow().within(BUILD_TIMEOUT_MS);
        self.define("index", index.create(true), how).await
    }
}
