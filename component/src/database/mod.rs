//! Sends statements through the host: singly, or in batches.

mod columns;
mod lane;
mod names;
mod pace;
mod query;
mod queue;
mod retry;
mod row;
pub mod statements;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use async_lock::Semaphore;
use futures::channel::oneshot;
use rustc_hash::FxHashMap;

pub use self::columns::{Columns, Element, Given, Keyed, Payload, Utf8, keyed_bytes, payload};
pub use self::lane::LARGE;
pub use self::names::Names;
pub use self::query::Sending;
pub use self::queue::{Entry, Served};
use self::retry::Failure;
pub use self::retry::{Backoff, Retry};
pub use self::row::{Column, unexpected};
use self::statements::{NodeValues, SOURCES, Texts};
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
    pub names: Names,
    node_values: NodeValues,
    patience_ms: u64,
    timeout_ms: u64,
    ordinary: Semaphore,
    bulk: Semaphore,
    /// These two have an element for each of `SOURCES`.
    lanes: Vec<Rc<RefCell<queue::Queue>>>,
    texts: Vec<OnceCell<Texts>>,
    pace: pace::Pace,
    last_statement: Cell<u64>,
    in_flight: RefCell<FxHashMap<u64, oneshot::Sender<Rows>>>,
    outage: RefCell<Option<DatabaseError>>,
}

impl Database {
    pub fn new(
        platform: Rc<dyn Platform>,
        runtime: Rc<Runtime>,
        node: &str,
        settings: &Settings,
    ) -> Self {
        Self {
            platform,
            runtime,
            names: Names::new(settings),
            node_values: NodeValues {
                id: node.into(),
                service: settings.service.clone(),
                realm: settings.realm.clone(),
                kin: settings.kin(),
                release: env!("CARGO_PKG_VERSION").into(),
                reports_endings: settings.report_endings,
                concurrency: settings.concurrency,
                ttl_ms: settings.ttl_ms,
                max_questions: settings.max_questions,
                max_steps: settings.max_steps,
                max_result_bytes: settings.max_result_bytes,
            },
            patience_ms: settings.patience_ms,
            timeout_ms: settings.statement_timeout_ms,
            ordinary: Semaphore::new(settings.connections as usize - BULK_CONNECTIONS - 1),
            bulk: Semaphore::new(BULK_CONNECTIONS),
            lanes: SOURCES.iter().map(|_| Rc::default()).collect(),
            texts: SOURCES.iter().map(|_| OnceCell::new()).collect(),
            pace: pace::Pace::default(),
            last_statement: Cell::new(0),
            in_flight: RefCell::default(),
            outage: RefCell::default(),
        }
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

    fn texts(&self, index: usize) -> &Texts {
        self.texts[index].get_or_init(|| SOURCES[index].texts(&self.names))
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
