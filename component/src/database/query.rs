//! Statements that are sent by themselves.

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::columns::Columns;
use super::retry::{Backoff, Failure, Retry, Tries};
use super::row::{Row, unexpected};
use super::statements::{FromRow, Parameters, SOURCES, Statement};
use super::{Class, Database, LONGEST_PAUSE_MS, Label};
use crate::bindings::postgres::{self, Usage};
use crate::bindings::sql::{DatabaseError, Value};
use crate::error::Result;

/// How a statement is sent.
#[derive(Clone, Copy)]
pub struct Sending {
    class: Class,
    usage: Usage,
    /// By default, the configured time for its class.
    timeout_ms: Option<u64>,
    retry: Retry,
    call: Option<u64>,
}

impl Sending {
    /// On an ordinary connection, tried again for the configured time.
    pub const USUAL: Self = Self {
        class: Class::Ordinary,
        usage: Usage::Ordinary,
        timeout_ms: None,
        retry: Retry::UntilDeadline,
        call: None,
    };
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

    /// A silent connection must be given up while there is lease left to try another.
    pub fn heartbeat(interval_ms: u64) -> Self {
        let usage = Usage::Heartbeat(interval_ms);
        Self { class: Class::Heartbeat, usage, ..Self::ONCE.within(interval_ms.max(1000)) }
    }

    pub(super) fn urgent(timeout_ms: u64) -> Self {
        Self { class: Class::Urgent, usage: Usage::Urgent, ..Self::ONCE.within(timeout_ms) }
    }
}

type Outcome<R> = Result<Vec<R>, DatabaseError>;

impl Database {
    pub async fn run<S: Statement>(&self, statement: S, how: Sending) -> Result<Vec<S::Row>> {
        let rows = self.run_untyped(&statement, how).await;
        typed(rows.map_err(|error| Failure::of(&error).error(&error))?)
    }

    /// Like `run`, but an error is the database's own.
    pub(super) async fn try_run<S: Statement>(
        &self,
        statement: S,
        how: Sending,
    ) -> Outcome<S::Row> {
        let rows = typed(self.run_untyped(&statement, how).await?);
        rows.map_err(|error| DatabaseError { sqlstate: None, message: error.message })
    }

    /// For a statement that always gives one row.
    pub async fn one<S: Statement>(&self, statement: S, how: Sending) -> Result<S::Row> {
        self.run(statement, how).await?.pop().ok_or_else(unexpected)
    }

    /// Runs SQL that changes the schema.
    pub async fn define(&self, name: &'static str, sql: String, how: Sending) -> Result<()> {
        let (sql, how) = (self.mark(name) + &sql, Sending { usage: Usage::Schema, ..how });
        let outcome = self.run_text(name, true, sql, Vec::new(), how).await;
        outcome.map(drop).map_err(|error| Failure::of(&error).error(&error))
    }

    /// Boxed and not generic, so that its code is in the component only once.
    fn run_untyped(&self, it: &dyn Parameters, how: Sending) -> LocalBoxFuture<'_, Outcome<Row>> {
        let mut columns = Columns::new(1);
        it.write(&self.node_values, &mut columns);
        let (source, sql) = (&SOURCES[it.index()], self.texts(it.index()).anywhere.clone());
        self.run_text(source.name, source.writes, sql, columns.into_params().0, how).boxed_local()
    }

    async fn run_text(
        &self,
        name: &'static str,
        writes: bool,
        sql: String,
        params: Vec<Value>,
        how: Sending,
    ) -> Outcome<Row> {
        let label = Label { name, class: how.class, writes, is_batch: false };
        let usual_ms = self.timeout_ms * if how.class == Class::Bulk { 12 } else { 1 };
        let mut statement = postgres::Statement {
            id: 0,
            name: name.into(),
            usage: how.usage,
            sql,
            sql_if_prepared: None,
            params,
            timeout_ms: how.timeout_ms.unwrap_or(usual_ms),
            calls: how.call.into_iter().collect(),
        };
        let (mut tries, mut backoff) = (Tries::new(how.retry), Backoff::default());
        loop {
            let rows = match self.slot(label, 0).await {
                Ok(slot) => self.send(&mut statement, label, slot).await,
                Err(error) => Err(error),
            };
            match rows {
                Err(error) if self.should_retry(&mut tries, Failure::of(&error)) => {
                    self.runtime.sleep(backoff.next_ms(LONGEST_PAUSE_MS)).await;
                }
                rows => return Ok(rows?.into_iter().map(Row::new).collect()),
            }
        }
    }
}

fn typed<R: FromRow>(rows: Vec<Row>) -> Result<Vec<R>> {
    rows.into_iter().map(|mut row| R::from_row(&mut row)).collect()
}
