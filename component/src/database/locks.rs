//! Sets aside the writes to tasks whose rows another transaction has locked, so that their lanes
//! go on. One statement that never waits watches all of those rows, however many there are.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::queue::Queued;
use super::retry::Failure;
use super::statements::{CheckWriting, Locked};
use super::{Database, LONGEST_PAUSE_MS, Sending};
use crate::bindings::sql::DatabaseError;
use crate::error::{Error, ErrorKind};
use crate::id::TaskId;

/// Each task that is known to be locked, with the writes that wait for it.
#[derive(Default)]
pub(super) struct Locks(RefCell<BTreeMap<TaskId, Vec<Queued>>>);

impl Locks {
    pub fn has(&self, task: TaskId) -> bool {
        self.0.borrow().contains_key(&task)
    }

    pub fn set_aside(&self, queued: Queued) {
        self.0.borrow_mut().entry(queued.entry.task).or_default().push(queued);
    }
}

pub(super) fn locked_error() -> Error {
    Error::new(ErrorKind::Unavailable, "the task's row is locked by another transaction")
}

impl Database {
    /// For a batch that gave up on a lock: sets aside the entries of locked tasks. False if there
    /// are none, since the lock was on something else or is gone.
    pub(super) async fn set_locked_aside(
        self: &Rc<Self>,
        batch: &mut Vec<Queued>,
    ) -> Result<bool, DatabaseError> {
        let locked = self.locked_among(batch.iter().map(|it| it.entry.task).collect()).await?;
        let Some(first) = locked.first() else { return Ok(false) };
        if self.locks.0.borrow().is_empty() {
            self.runtime.spawn(self.clone().watch_locks());
        }
        if locked.iter().any(|task| !self.locks.has(*task)) {
            // A task's whole id is a secret, and its start is enough to find it.
            let others = match locked.len() - 1 {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            self.health.warn(format!(
                "another transaction has locked the row of task {}…{others}; writes to it wait \
                 until that ends",
                &first.as_str()[..16]
            ));
        }
        for queued in batch.extract_if(.., |queued| locked.contains(&queued.entry.task)) {
            self.locks.set_aside(queued);
        }
        Ok(true)
    }

    /// Whether a lock keeps out every write. One that lets reads through, as `CREATE INDEX` takes,
    /// does not show in the search for locked rows.
    pub(super) async fn is_table_locked(&self) -> bool {
        let written = self.try_run(CheckWriting {}, Sending::ONCE).await;
        written.is_err_and(|error| Failure::of(&error) == Failure::Lock)
    }

    async fn watch_locks(self: Rc<Self>) {
        while !self.locks.0.borrow().is_empty() {
            self.runtime.sleep(LONGEST_PAUSE_MS).await;
            let tasks: Vec<TaskId> = self.locks.0.borrow().keys().copied().collect();
            if let Ok(locked) = self.locked_among(tasks.clone()).await {
                for task in tasks.iter().filter(|task| locked.binary_search(task).is_err()) {
                    let freed = self.locks.0.borrow_mut().remove(task);
                    freed.into_iter().flatten().for_each(|queued| self.enqueue(queued));
                }
            }
            for waiting in self.locks.0.borrow_mut().values_mut() {
                let is_over = |queued: &mut Queued| {
                    queued.reply.is_canceled()
                        || !self.should_retry(&mut queued.tries, Failure::Lock)
                };
                for queued in waiting.extract_if(.., is_over) {
                    let _ = queued.reply.send(Err(locked_error()));
                }
            }
        }
    }

    /// Those of the tasks that are locked, in order.
    async fn locked_among(&self, tasks: Vec<TaskId>) -> Result<Vec<TaskId>, DatabaseError> {
        let ids = tasks.into_iter().map(String::from).collect();
        let rows = self.try_run(Locked { ids }, Sending::ONCE).await?;
        Ok(rows.into_iter().map(|row| row.id).collect())
    }
}
