//! Sends statements through the host: singly, or in batches.

mod columns;
mod lane;
mod pace;
mod retry;
mod row;
pub mod schema;
mod sql;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use async_lock::Semaphore;
use futures::channel::oneshot;
use rustc_hash::FxHashMap;

pub use self::columns::{Columns, Payload, keyed_bytes};
pub use self::lane::{Entry, LARGE, Lane, Served};
pub use self::retry::{Backoff, Patience};
use self::retry::{Failure, Tries};
pub use self::row::{Column, Row, unexpected};
use self::sql::Names;
pub(crate) use self::sql::sql;
use crate::Platform;
use crate::bindings::postgres::Statement;
use crate::bindings::sql::{DatabaseError, Value};
use crate::error::Result;
use crate::runtime::Runtime;
use crate::settings::{MEBIBYTE, Settings};

pub type Rows = Result<Vec<Vec<Value>>, DatabaseError>;

/// Short enough that calls succeed soon after the database is back.
pub const LONGEST_PAUSE_MS: u64 = 200;

/// Connections kept for large payloads and scans. One more is kept for the heartbeat.
const BULK_CONNECTIONS: usize = 2;

/// Which connections a statement may use, so that slow ones never hold up the rest.
#[derive(Clone, Copy)]
enum Class {
    Ordinary,
    Bulk,
    Heartbeat,
}

pub struct Database {
    platform: Rc<dyn Platform>,
    runtime: Rc<Runtime>,
    names: Names,
    patience_ms: u64,
    timeout_ms: u64,
    ordinary: Semaphore,
    bulk: Semaphore,
    lanes: lane::Lanes,
    pace: pace::Pace,
    last_statement: Cell<u64>,
    in_flight: RefCell<FxHashMap<u64, oneshot::Sender<Rows>>>,
    outage: RefCell<Option<DatabaseError>>,
}

/// A statement that is sent by itself.
pub struct Query {
    name: &'static str,
    sql: String,
    params: Vec<Value>,
    class: Class,
    timeout_ms: u64,
    patience: Patience,
    call: Option<u64>,
}

impl Query {
    /// A statement from `sql/`.
    pub fn text(database: &Database, name: &'static str, template: &str) -> Self {
        Self::new(database, name, database.names.render(template))
    }

    /// A call to one of the schema's functions.
    pub fn function(database: &Database, name: &'static str, params: Vec<Value>) -> Self {
        Self::new(database, name, database.names.call(name, params.len())).params(params)
    }

    fn new(database: &Database, name: &'static str, sql: String) -> Self {
        let (class, timeout_ms, patience) = (Class::Ordinary, database.timeout_ms, Patience::Brief);
        Self { name, sql, params: Vec::new(), class, timeout_ms, patience, call: None }
    }

    pub fn params(self, params: Vec<Value>) -> Self {
        Self { params, ..self }
    }

    pub fn serving(self, call: Option<u64>) -> Self {
        Self { call, ..self }
    }

    pub fn once(self) -> Self {
        Self { patience: Patience::None, ..self }
    }

    /// For a statement that may scan the table.
    pub fn slow(self) -> Self {
        Self { class: Class::Bulk, timeout_ms: self.timeout_ms * 12, ..self }
    }

    pub fn heartbeat(self, timeout_ms: u64) -> Self {
        Self { class: Class::Heartbeat, timeout_ms, ..self.once() }
    }
}

impl Database {
    pub fn new(platform: Rc<dyn Platform>, runtime: Rc<Runtime>, settings: &Settings) -> Self {
        Self {
            platform,
            runtime,
            names: Names::new(settings),
            patience_ms: settings.patience_ms,
            timeout_ms: settings.statement_timeout_ms,
            ordinary: Semaphore::new(settings.connections as usize - BULK_CONNECTIONS - 1),
            bulk: Semaphore::new(BULK_CONNECTIONS),
            lanes: lane::Lanes::default(),
            pace: pace::Pace::default(),
            last_statement: Cell::new(0),
            in_flight: RefCell::default(),
            outage: RefCell::default(),
        }
    }

    pub async fn run(&self, query: Query) -> Result<Vec<Row>> {
        let (mut tries, mut backoff) = (Tries::new(query.patience), Backoff::default());
        loop {
            let connection = self.connection(query.class).await;
            let sent = self.send(&mut Statement {
                id: 0,
                name: query.name.into(),
                sql: query.sql.clone(),
                sql_if_prepared: None,
                params: query.params.clone(),
                timeout_ms: query.timeout_ms,
                calls: query.call.into_iter().collect(),
            });
            let error = match sent.await {
                Ok(rows) => return Ok(rows.into_iter().map(Row::new).collect()),
                Err(error) => error,
            };
            drop(connection);
            let failure = Failure::of(&error);
            if !tries.goes_on(failure, self.runtime.now(), self.patience_ms) {
                return Err(failure.error(&error));
            }
            self.runtime.sleep(backoff.next_ms(LONGEST_PAUSE_MS)).await;
        }
    }

    /// For a statement that always gives one row.
    pub async fn one(&self, query: Query) -> Result<Row> {
        self.run(query).await?.pop().ok_or_else(unexpected)
    }

    /// Fails if the latest statement to end found the database out of reach.
    pub fn check_reachable(&self) -> Result<()> {
        self.outage.borrow().as_ref().map_or(Ok(()), |error| Err(Failure::Outage.error(error)))
    }

    pub fn deliver(&self, statement: u64, rows: Rows) {
        let Some(sender) = self.in_flight.borrow_mut().remove(&statement) else { return };
        let outage = rows.as_ref().err().filter(|error| Failure::of(error) == Failure::Outage);
        self.outage.replace(outage.cloned());
        let _ = sender.send(rows);
    }

    async fn connection(&self, class: Class) -> Option<async_lock::SemaphoreGuard<'_>> {
        match class {
            Class::Ordinary => Some(self.ordinary.acquire().await),
            Class::Bulk => Some(self.bulk.acquire().await),
            Class::Heartbeat => None,
        }
    }

    /// Not an `async fn`, so that the parameters can be freed before the wait.
    fn send(&self, statement: &mut Statement) -> impl Future<Output = Rows> + use<> {
        statement.id = self.last_statement.get() + 1;
        self.last_statement.set(statement.id);
        let (sender, rows) = oneshot::channel();
        self.in_flight.borrow_mut().insert(statement.id, sender);
        self.platform.query(statement);
        async { rows.await.expect("a statement in flight keeps its sender") }
    }

    /// Allows for a link as slow as one mebibyte a second.
    fn timeout_for(&self, bytes: usize) -> u64 {
        self.timeout_ms + bytes as u64 * 1000 / MEBIBYTE
    }
}
