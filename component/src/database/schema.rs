//! Checks the schema, and makes it on first use.

use super::sql::{Names, sql};
use super::{Database, Query};
use crate::bindings::settings::Config;
use crate::error::{Error, ErrorKind, Result};
use crate::settings::Settings;

pub const VERSION: u64 = 1;

pub const DEFINITION: &str = concat!(
    sql!("schema/tables"),
    "\n",
    sql!("schema/create"),
    "\n",
    sql!("schema/read"),
    "\n",
    sql!("schema/owner"),
    "\n",
    sql!("schema/worker"),
    "\n",
    sql!("schema/expiry"),
    "\n",
    sql!("schema/nodes"),
    "\n",
    sql!("schema/handles"),
);

/// The task table's columns, as `shape.sql` reports them.
const SHAPE: &str = "answers bytea[], attempt bigint, call bytea, continuation bytea, \
    created_at timestamp with time zone, discard_after timestamp with time zone, \
    exchange_bytes bigint, expires_at timestamp with time zone, id text, idempotency_key bytea, \
    message bytea, message_call bigint, node text, outcome bytea, owner text, \
    poll_interval_ms bigint, question_keys bytea[], questions bytea[], \
    ready_at timestamp with time zone, repeatable boolean, reruns bigint, service text, \
    status text, tool text, trace bytea, ttl_ms bigint, updated_at timestamp with time zone, \
    version bigint, watcher text";

/// The SQL that makes the schema.
pub fn schema_sql(config: &Config) -> Result<String> {
    Ok(Names::new(&Settings::new(config)?).render(DEFINITION))
}

impl Database {
    pub async fn ensure_schema(&self, migrate: bool) -> Result<()> {
        if self.has_schema().await? {
            return Ok(());
        }
        let cure = "run the output of `mcp-durable migrate --print` as a role with DDL rights";
        if !migrate {
            return Err(self.refusal(&format!("does not exist; {cure}")));
        }
        let made = self.run(Query::text(self, "migrate", sql!("migrate")).slow()).await;
        // Another node may have made it, whatever became of this try.
        match (self.has_schema().await?, made) {
            (true, _) => Ok(()),
            (false, Err(error)) if error.kind == ErrorKind::Unavailable => Err(error),
            (false, made) => {
                let cause = made.err().map_or("it was dropped".into(), |error| error.message);
                Err(self.refusal(&format!("could not be made ({cause}); {cure}")))
            }
        }
    }

    pub async fn version(&self) -> Result<Option<u64>> {
        self.one(Query::text(self, "version", sql!("version"))).await?.next()
    }

    async fn has_schema(&self) -> Result<bool> {
        let Some(mut row) = self.run(Query::text(self, "shape", sql!("shape"))).await?.pop() else {
            return Ok(false);
        };
        let (shape, versioned): (Option<String>, bool) = (row.next()?, row.next()?);
        match if versioned { self.version().await? } else { None } {
            Some(version) if version > VERSION => Err(self.refusal(&format!(
                "has schema version {version}, which is newer than version {VERSION} that this \
                 release knows; upgrade mcp-durable"
            ))),
            Some(VERSION) if shape.as_deref() == Some(SHAPE) => Ok(true),
            _ => Err(self.refusal("has another shape; choose a different table name")),
        }
    }

    fn refusal(&self, problem: &str) -> Error {
        let Names { schema, table } = &self.names;
        Error::new(ErrorKind::Schema, format!("the table {schema}.{table} {problem}"))
    }
}
