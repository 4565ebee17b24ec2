//! Sends statements through the host: singly, or in batches.

mod columns;
mod health;
mod lane;
mod locks;
mod names;
mod pace;
mod query;
mod queue;
mod retry;
mod row;
mod slots;
pub mod statements;
mod strays;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use futures::channel::oneshot;
use rustc_hash::FxHashMap;

pub use self::columns::{Columns, Element, Given, Keyed, Payload, Utf8, keyed_bytes, payload};
pub use self::lane::{LARGE, SMALL};
pub use self::names::Names;
pub use self::query::Sending;
pub use self::queue::{Entry, Served};
pub use self::retry::{Backoff, Retry};
use self::retry::{Failure, Tries};
pub use self::row::{Column, unexpected};
use self::slots::{Slot, Slots};
use self::statements::{CheckWriting, NodeValues, SOURCES, Texts};
#[cfg(all(target_arch = "wasm32", feature = "direct"))]
pub use self::strays::unmarked;
use crate::Platform;
use crate::bindings::postgres::Statement;
use crate::bindings::sql::{DatabaseError, Value};
use crate::error::Result;
use crate::id::TaskId;
use crate::runtime::Runtime;
use crate::settings::{MEBIBYTE, Settings};

pub type Rows = Result<Vec<Vec<Value>>, DatabaseError>;

/// Short enough that calls succeed soon after the database is back.
pub const LONGEST_PAUSE_MS: u64 = 200;

/// The connections that are kept for large payloads and scans.
const BULK_SLOTS: usize = 2;
/// One is counted in `connections`. The other lets a heartbeat follow a lost one at once.
const HEARTBEAT_SLOTS: usize = 2;

/// Which connections a statement may use, so that slow ones never hold up the rest.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Ordinary,
    Bulk,
    Heartbeat,
    /// For ending strays, which must go on when they hold every slot.
    Urgent,
}

/// What is remembered of a statement while it runs.
#[derive(Clone, Copy, PartialEq)]
struct Label {
    name: &'static str,
    class: Class,
    writes: bool,
    is_batch: bool,
}

struct InFlight {
    label: Label,
    slot: Option<Slot>,
    reply: oneshot::Sender<Rows>,
}

pub struct Database {
    platform: Rc<dyn Platform>,
    runtime: Rc<Runtime>,
    pub names: Names,
    node_values: NodeValues,
    patience_ms: u64,
    timeout_ms: u64,
    /// One for each `Class` that has slots, in its order.
    slots: [Rc<Slots>; 3],
    /// These two have an element for each of `SOURCES`.
    lanes: Vec<lane::Lanes>,
    texts: Vec<OnceCell<Texts>>,
    pace: pace::Pace,
    last_statement: Cell<u64>,
    in_flight: RefCell<FxHashMap<u64, InFlight>>,
    health: health::Health,
    locks: locks::Locks,
    strays: strays::Strays,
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
            slots: [settings.connections as usize - BULK_SLOTS - 1, BULK_SLOTS, HEARTBEAT_SLOTS]
                .map(Slots::new),
            lanes: SOURCES.iter().map(|_| Default::default()).collect(),
            texts: SOURCES.iter().map(|_| OnceCell::new()).collect(),
            pace: pace::Pace::default(),
            last_statement: Cell::new(0),
            in_flight: RefCell::default(),
            health: Default::default(),
            locks: Default::default(),
            strays: Default::default(),
        }
    }

    /// Fails if a write to this task is known to be held up, by an outage or a lock.
    pub fn check_writable(&self, task: TaskId) -> Result<()> {
        if self.locks.has(task) {
            return Err(locks::locked_error());
        }
        self.health.outage().map_or(Ok(()), |error| Err(Failure::Outage.error(&error)))
    }

    /// Fails unless this node can write to the task table.
    pub async fn check_writing(&self) -> Result<()> {
        match self.strays.absent_standby().or_else(|| self.health.refusal(self.runtime.now())) {
            Some(error) => Err(Failure::of(&error).error(&error)),
            None => self.run(CheckWriting {}, Sending::USUAL).await.map(drop),
        }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        self.health.take_warnings()
    }

    pub fn deliver(self: &Rc<Self>, statement: u64, rows: Rows) {
        let sent = self.in_flight.borrow_mut().remove(&statement);
        let Some(InFlight { label, slot, reply }) = sent else { return };
        match &rows {
            Ok(_) if label.class == Class::Urgent => {}
            Ok(_) => self.health.succeeded(label),
            Err(error) => self.note_failure(label, error),
        }
        if let (Err(DatabaseError { sqlstate: None, .. }), Some(slot)) = (&rows, slot) {
            self.add_stray(label, slot);
        }
        let _ = reply.send(rows);
    }

    fn note_failure(&self, label: Label, error: &DatabaseError) {
        // Then timeouts are only symptoms, and the log should name the cause.
        let absent_standby = self.strays.absent_standby();
        self.health.failed(label, absent_standby.as_ref().unwrap_or(error), self.runtime.now());
    }

    /// Records a failure, and says whether to try again.
    fn should_retry(&self, tries: &mut Tries, failure: Failure) -> bool {
        // The server waits only briefly for a lock, so its tries together get a statement's time.
        let least_ms = if failure == Failure::Lock { self.timeout_ms } else { 0 };
        tries.should_retry(failure, self.runtime.now(), self.patience_ms.max(least_ms))
    }

    fn texts(&self, index: usize) -> &Texts {
        let source = &SOURCES[index];
        self.texts[index].get_or_init(|| source.texts(&self.names, &self.mark(source.name)))
    }

    /// Waits for a statement's slot. A small payload overtakes a large one, but only one that has
    /// not waited for as long as it may take, so none starves.
    async fn slot(&self, label: Label, bytes: usize) -> Result<Option<Slot>, DatabaseError> {
        let Some(slots) = self.slots.get(label.class as usize) else { return Ok(None) };
        let slot = slots.acquire(self.runtime.now() + self.timeout_for(bytes)).await;
        slot.map(Some).inspect_err(|error| self.note_failure(label, error))
    }

    /// Not an `async fn`, so that the parameters can be freed before the wait.
    fn send(
        &self,
        statement: &mut Statement,
        label: Label,
        slot: Option<Slot>,
    ) -> impl Future<Output = Rows> + use<> {
        statement.id = self.last_statement.get() + 1;
        self.last_statement.set(statement.id);
        let (reply, rows) = oneshot::channel();
        self.in_flight.borrow_mut().insert(statement.id, InFlight { label, slot, reply });
        self.platform.query(statement);
        async { rows.await.expect("a statement in flight keeps its sender") }
    }

    /// Allows for a link as slow as one mebibyte a second.
    fn timeout_for(&self, bytes: usize) -> u64 {
        self.timeout_ms + bytes as u64 * 1000 / MEBIBYTE
    }
}
