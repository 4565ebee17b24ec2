//! Checks the schema when a node starts, and makes or upgrades it if need be.

use super::script;
use crate::database::statements::{Inspect, InspectRow, SCHEMA_VERSION, Version};
use crate::database::{Database, Names, Sending};
use crate::error::{Error, ErrorKind, Result};

/// The columns that each step has added, by table and type. A table may have others besides.
const COLUMNS: [&[(&str, &str, &str)]; SCHEMA_VERSION as usize] = [
    &[
        (
            "tasks",
            "bigint",
            "version attempt poll_interval_ms ttl_ms message_call reruns exchange_bytes",
        ),
        ("tasks", TIME, "created_at updated_at discard_after expires_at ready_at"),
        ("tasks", "text", "id owner status node service tool watcher"),
        ("tasks", "bytea", "call outcome message continuation trace idempotency_key"),
        ("tasks", "bytea[]", "question_keys questions answers"),
        ("tasks", "boolean", "repeatable"),
        ("nodes", "text", "id service"),
        ("nodes", TIME, "seen_at since"),
        ("nodes", "boolean", "accepting"),
        ("nodes", "interval", "lease"),
        ("keys", "bigint", "generation"),
        ("keys", "bytea", "secret"),
        ("keys", TIME, "created_at keep_until"),
        ("used", "text", "id"),
        ("used", "bytea", "reader"),
        ("used", TIME, "expires_at"),
        ("version", "bigint", "version"),
    ],
    &[
        ("tasks", "text", "realm cause retry_of retried_as"),
        ("tasks", "bigint", "keep_ms stalls setbacks step_count step_bytes"),
        ("tasks", "boolean", "hidden asleep"),
        ("tasks", TIME, "lost_at"),
        ("nodes", "bigint", "running completed failed"),
        ("nodes", "text", "release"),
        ("nodes", "text[]", "tools"),
        ("nodes", "bytea", "about"),
        ("nodes", TIME, "started_at"),
        ("steps", "text", "task"),
        ("steps", "bytea", "name result"),
        ("steps", "bigint", "place"),
        ("steps", TIME, "saved_at"),
        ("turns", "bigint", "service tool owner"),
    ],
];
const TIME: &str = "timestamp with time zone";

/// An upgrade tries for its locks for up to a minute and a half, and may first wait for another's.
const UPGRADE_TIMEOUT_MS: u64 = 200_000;

const CURE: &str = "run `mcp-durable migrate`, or the output of `mcp-durable migrate --print`, as a \
    role with DDL rights";

enum Finding {
    Usable(InspectRow),
    /// The upgrade mends it. The text completes "the table …".
    Mendable(String),
}

impl Database {
    /// Gives what the catalog says of the schema once it is fit for use.
    pub async fn ensure_schema(&self, migrate: bool) -> Result<InspectRow> {
        let problem = match self.examine().await? {
            Finding::Usable(found) => {
                if migrate && found.has_retired_functions && found.is_owner {
                    // They do no harm, so a failure to drop them is none either.
                    let _ = self.upgrade().await;
                }
                return Ok(found);
            }
            Finding::Mendable(problem) => problem,
        };
        if !migrate {
            return Err(self.refusal(&format!("{problem}; {CURE}")));
        }
        let upgraded = self.upgrade().await;
        // Another node may have done it, whatever became of this try.
        match (self.examine().await?, upgraded) {
            (Finding::Usable(found), _) => Ok(found),
            (_, Err(error)) if error.kind == ErrorKind::Unavailable => Err(error),
            (Finding::Mendable(problem), upgraded) => {
                let cause = upgraded.err().map_or("it was changed again".into(), |it| it.message);
                Err(self
                    .refusal(&format!("{problem}, and that could not be mended ({cause}); {CURE}")))
            }
        }
    }

    /// None if the task table is missing.
    pub async fn inspect(&self) -> Result<Option<InspectRow>> {
        let functions = script::all_functions(&self.names);
        let (functions, digests) = functions.map(|it| (it.name, it.digest)).unzip();
        let retired = script::retired_functions(&self.names).collect();
        let indexes = script::indexes(&self.names).map(|index| index.name).collect();
        Ok(self.run(Inspect { functions, digests, retired, indexes }, Sending::USUAL).await?.pop())
    }

    async fn upgrade(&self) -> Result<()> {
        let how = Sending::USUAL.slow().within(UPGRADE_TIMEOUT_MS);
        self.define("migrate", script::upgrade(&self.names), how).await
    }

    async fn examine(&self) -> Result<Finding> {
        let Some(found) = self.inspect().await? else {
            return Ok(Finding::Mendable("does not exist".into()));
        };
        if !found.columns.iter().any(|column| column == "version.version bigint") {
            return Err(self.refusal("was not made by mcp-durable; choose a different table name"));
        }
        // Another node's upgrade may hold this table for a moment.
        let stamp = self.run(Version {}, Sending::USUAL).await?.pop();
        let version = stamp.as_ref().map_or(1, |stamp| stamp.version);
        let oldest = stamp.as_ref().and_then(|stamp| stamp.oldest_release.as_deref());
        let release = env!("CARGO_PKG_VERSION");
        if version > SCHEMA_VERSION && oldest.is_none_or(|oldest| is_later(oldest, release)) {
            let needed = oldest.map_or("a later one".into(), |oldest| format!("{oldest} or later"));
            return Err(self.refusal(&format!(
                "has schema version {version}, which release {release} cannot use; upgrade \
                 mcp-durable to {needed}"
            )));
        }

        let mut missing = missing_column(&found, version);
        let mut found = found;
        if missing.is_some() {
            // An upgrade may have committed between the two reads.
            found = self.inspect().await?.unwrap_or(found);
            missing = missing_column(&found, version);
        }
        if let Some(column) = missing {
            return Err(self.refusal(&format!(
                "has schema version {version} but lacks the column {column}; restore what was \
                 dropped or changed"
            )));
        }
        if version > SCHEMA_VERSION {
            // This function's name carries no version, so the newer release has replaced it.
            let sweep = script::sweep_function(&self.names).name;
            found.wrong_functions.retain(|name| *name != sweep);
        }
        Ok(Finding::Mendable(match (stamp, found.wrong_functions.first()) {
            (None, _) => {
                "has no schema version, as after restoring a dump of the schema alone".into()
            }
            _ if version < SCHEMA_VERSION => {
                format!("has schema version {version}, and this release needs {SCHEMA_VERSION}")
            }
            (_, Some(function)) => format!("lacks the function {function}, or it was changed"),
            (_, None) => return Ok(Finding::Usable(found)),
        }))
    }

    fn refusal(&self, problem: &str) -> Error {
        let Names { schema, table } = &self.names;
        Error::new(ErrorKind::Schema, format!("the table {schema}.{table} {problem}"))
    }
}

fn missing_column(found: &InspectRow, version: u64) -> Option<String> {
    let groups = COLUMNS.iter().take(version as usize).flat_map(|step| step.iter());
    let mut columns = groups.flat_map(|(table, kind, names)| {
        names.split(' ').map(move |name| format!("{table}.{name} {kind}"))
    });
    columns.find(|column| !found.columns.contains(column))
}

/// Compares versions such as `0.10.1`. One that cannot be read counts as later.
fn is_later(release: &str, than: &str) -> bool {
    let numbers = |text: &str| text.split('.').map(|it| it.parse().unwrap_or(u64::MAX)).collect();
    let (release, than): (Vec<u64>, Vec<u64>) = (numbers(release), numbers(than));
    release > than
}

#[test]
fn releases_compare_by_number() {
    assert!(is_later("0.10.0", "0.2.0") && is_later("soon", "0.2.0"));
    assert!(!is_later("0.2.0", "0.2.0") && !is_later("0.2.9", "0.10.0"));
}
