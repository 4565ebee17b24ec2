//! Runs the component's statements on a pool.

use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::time::Duration;

use deadpool_postgres::{Object, Pool, PoolError, StatementCache};
use futures_util::TryStreamExt;

use super::describe;
use super::direct::is_direct;
use super::value::Wire;
use crate::bindings::postgres::{Statement, Usage};
use crate::bindings::sql::{DatabaseError, Row, Value};
use crate::spares::STATELESS;

pub(crate) type Rows = Result<Vec<Row>, DatabaseError>;

/// A connection's buffers never shrink, so one that has carried a value this large is closed. A new
/// one takes far less time than the value did.
const BULKY: usize = 4 << 20;

/// Sets a connection up for `sql_if_prepared`.
static SESSION_SQL: LazyLock<Option<String>> =
    LazyLock::new(|| STATELESS.call(|c, s| c.mcp_durable_toolkit_tasks().call_session_sql(s)).ok());

pub(super) struct Connections {
    pool: Pool,
    /// False for a pool that the caller owns, where changing a connection's settings would change
    /// how the caller's own statements run.
    dedicated: bool,
    /// Whether each live connection is direct. A connection is known by its statement cache.
    direct: Mutex<Vec<(Weak<StatementCache>, bool)>>,
}

impl Connections {
    /// On a pool that serves nothing else.
    pub fn dedicated(pool: Pool) -> Self {
        Self { pool, dedicated: true, direct: Mutex::default() }
    }

    /// On a pool that the caller owns.
    pub fn borrowed(pool: Pool) -> Self {
        Self { pool, dedicated: false, direct: Mutex::default() }
    }

    fn session_sql(&self) -> Option<&'static str> {
        if self.dedicated { SESSION_SQL.as_deref() } else { None }
    }

    pub async fn run(&self, statement: Statement) -> Rows {
        let timeout = Duration::from_millis(statement.timeout_ms);
        let loses_settings = self.dedicated && matches!(statement.usage, Usage::Schema);
        let is_last_use = loses_settings || statement.params.iter().any(is_bulky);
        let mut connection = None;
        let attempt = async {
            let pooled = self.pool.get().await.map_err(|error| match error {
                PoolError::Backend(error) => failure(&error),
                other => DatabaseError { sqlstate: None, message: describe(&other) },
            })?;
            self.query(connection.insert(pooled), statement).await.map_err(|error| failure(&error))
        };
        let rows = tokio::time::timeout(timeout, attempt).await.unwrap_or_else(|_| {
            Err(DatabaseError { sqlstate: None, message: format!("no answer in {timeout:?}") })
        });

        let Some(connection) = connection else { return rows };
        if rows.as_ref().is_err_and(ends_connection) {
            drop(Object::take(connection));
            // Its fellows have likely gone the same way.
            self.pool.retain(|_, _| false);
        } else if is_last_use || rows.iter().flatten().flatten().any(is_bulky) {
            drop(Object::take(connection));
        }
        rows
    }

    async fn query(
        &self,
        connection: &Object,
        statement: Statement,
    ) -> Result<Vec<Row>, tokio_postgres::Error> {
        let params = statement.params.into_iter().map(Wire);
        let rows = if self.is_direct(connection).await? {
            if self.dedicated && matches!(statement.usage, Usage::Schema) {
                connection.batch_execute("RESET lock_timeout").await?;
            }
            let sql = statement.sql_if_prepared.filter(|_| self.session_sql().is_some());
            let sql = sql.unwrap_or(statement.sql);
            connection.query_raw(&connection.prepare_cached(&sql).await?, params).await?
        } else {
            let typed = params.map(|param| (param.sql_type(), param)).map(|(ty, it)| (it, ty));
            connection.query_typed_raw(&statement.sql, typed).await?
        };
        rows.and_then(|row| {
            let mut values = Vec::with_capacity(row.len());
            let read = (0..row.len()).try_for_each(|column| {
                values.push(row.try_get::<_, Wire>(column)?.0);
                Ok(())
            });
            std::future::ready(read.map(|()| values))
        })
        .try_collect()
        .await
    }

    async fn is_direct(&self, connection: &Object) -> Result<bool, tokio_postgres::Error> {
        let known = || self.direct.lock().expect("nothing panics under this lock");
        let cache = Arc::downgrade(&connection.statement_cache);
        if let Some((_, direct)) = known().iter().find(|(other, _)| other.ptr_eq(&cache)) {
            return Ok(*direct);
        }
        let direct = is_direct(connection).await?;
        if let Some(sql) = self.session_sql().filter(|_| direct) {
            connection.batch_execute(sql).await?;
        }
        let mut known = known();
        known.retain(|(other, _)| other.strong_count() > 0);
        known.push((cache, direct));
        Ok(direct)
    }
}

fn ends_connection(error: &DatabaseError) -> bool {
    let code = error.sqlstate.as_deref();
    let verdict =
        STATELESS.call(|c, s| c.mcp_durable_toolkit_recovery().call_ends_connection(s, code));
    verdict.unwrap_or(true)
}

fn is_bulky(value: &Value) -> bool {
    match value {
        Value::Bytes(bytes) => bytes.len() > BULKY,
        Value::ByteStrings(all) => all.iter().any(|bytes| bytes.len() > BULKY),
        _ => false,
    }
}

fn failure(error: &tokio_postgres::Error) -> DatabaseError {
    match error.as_db_error() {
        // The detail is left out: it can quote a task's contents.
        Some(error) => DatabaseError {
            sqlstate: Some(error.code().code().into()),
            message: error.message().into(),
        },
        None => DatabaseError { sqlstate: None, message: describe(error) },
    }
}
