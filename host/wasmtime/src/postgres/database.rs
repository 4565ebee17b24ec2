//! Gives each of the component's statements the kind of connection that it needs.

use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::Pool;

use super::Target;
use super::connections::{Connections, Rows};
use super::heartbeat::Heartbeats;
use crate::bindings::postgres::{Statement, Usage};

/// Where a node's connections come from.
#[derive(Clone)]
pub(crate) enum Source {
    /// The node makes its own.
    Target(Target),
    /// The caller's pool.
    Pool(Pool),
}

/// One node's connections.
#[derive(Clone)]
pub(crate) struct Database {
    ordinary: Arc<Connections>,
    heartbeats: Heartbeats,
}

impl Database {
    pub fn new(source: Source) -> Self {
        let (ordinary, urgent) = match source {
            Source::Target(target) => {
                let pool = || Arc::new(Connections::dedicated(target.pool()));
                (pool(), pool())
            }
            Source::Pool(pool) => {
                let shared = Arc::new(Connections::borrowed(pool));
                (shared.clone(), shared)
            }
        };
        Self { ordinary, heartbeats: Heartbeats::new(urgent) }
    }

    pub async fn run(self, statement: Statement) -> (u64, Rows) {
        let id = statement.id;
        let rows = match statement.usage {
            Usage::Ordinary | Usage::Schema => self.ordinary.run(statement).await,
            Usage::Urgent => self.heartbeats.run(statement, None).await,
            Usage::Heartbeat(interval_ms) => {
                self.heartbeats.run(statement, Some(Duration::from_millis(interval_ms))).await
            }
        };
        (id, rows)
    }
}
