//! Statements that are sent by themselves.

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::columns::Columns;
use super::retry::{Backoff, Failure, Retry, Tries};
use super::row::{Row, unexpected};
use super::statements::{FromRow, Parameters, SOURCES, Statement};
use super::{Class, Database, LONGEST_PAUSE_MS};
use crate::bindings::postgres;
use crate::bindings::sql::Value;
use crate::error::Result;

/// How a statement is sent.
#[derive(Clone, Copy)]
pub struct Sending {
    class: Class,
    /// By default, the configured time for its class.
    timeout_ms: Option<u64>,
    retry: Retry,
    call: Option<u64>,
}

impl Sending {
    /// On an ordinary connection, tried again for the configured time.
    pub const USUAL: Self =
        Self { class: Class::Ordinary, timeout_ms: None, retry: Retry::UntilDeadline, call: None };
    /// For work that its caller repeats in its own way.
    pub const ONCE: Self = Self { retry: Retry::Never, ..Self::USUAL };

    pub fn serving(self, call: Option<u64>) -> Self {
        Self { call, ..self }
    }

    /// For a statement that may scan the table. It gets twelve times the usual time.
    pub fn slow(self) -> Self {
        Self { class: Class::Bulk, ..self }
    }

    pub fn within(self, timeout_ms: u64) -> Self {
        Self { timeout_ms: Some(timeout_ms), ..self }
    }

    pub fn heartbeat(timeout_ms: u64) -> Self {
        Self { class: Class::Heartbeat, ..Self::ONCE.within(timeout_ms) }
    }
}

impl Database {
    pub async fn run<S: Statement>(&self, statement: S, how: Sending) -> Result<Vec<S::Row>> {
        let rows = self.run_untyped(&statement, how).await?;
        rows.into_iter().map(|mut row| S::Row::from_row(&mut row)).collect()
    }

    /// For a statement that always gives one row.
    pub async fn one<S: Statement>(&self, statement: S, how: Sending) -> Result<S::Row> {
        self.run(statement, how).await?.pop().ok_or_else(unexpected)
    }

    /// Runs SQL that changes the schema.
    pub async fn define(&self, name: &'static str, sql: String, how: Sending) -> Result<()> {
        self.run_text(name, sql, Vec::new(), how).await.map(drop)
    }

    /// Boxed and not generic, so that its code is in the component only once.
    fn run_untyped(
        &self,
        it: &dyn Parameters,
        how: Sending,
    ) -> LocalBoxFuture<'_, Result<Vec<Row>>> {
        let mut columns = Columns::new(1);
        it.write(&self.node_values, &mut columns);
        let sql = self.texts(it.index()).anywhere.clone();
        self.run_text(SOURCES[it.index()].name, sql, columns.into_params().0, how).boxed_local()
    }

    async fn run_text(
        &self,
        name: &'static str,
        sql: String,
        params: Vec<Value>,
        how: Sending,
    ) -> Result<Vec<Row>> {
        let usual_ms = self.timeout_ms * if matches!(how.class, Class::Bulk) { 12 } else { 1 };
        let mut statement = postgres::Statement {
            id: 0,
            name: name.into(),
            sql,
            sql_if_prepared: None,
            params,
            timeout_ms: how.timeout_ms.unwrap_or(usual_ms),
            calls: how.call.into_iter().collect(),
        };
        let (mut tries, mut backoff) = (Tries::new(how.retry), Backoff::default());
        loop {
            let connection = self.connection(how.class).await;
            let error = match self.send(&mut statement).await {
                Ok(rows) => return Ok(rows.into_iter().map(Row::new).collect()),
                Err(error) => error,
            };
            drop(connection);
            let failure = Failure::of(&error);
            if !tries.should_retry(failure, self.runtime.now(), self.patience_ms) {
                return Err(failure.error(&error));
            }
            self.runtime.sleep(backoff.next_ms(LONGEST_PAUSE_MS)).await;
        }
    }
}
