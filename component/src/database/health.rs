//! What recent statements say of the database, for readiness and for the log.

use std::cell::{Cell, RefCell};

use super::retry::Failure;
use super::{Class, Label};
use crate::bindings::sql::DatabaseError;

/// Failures that are closer together than this have one warning between them.
const QUIET_MS: u64 = 30_000;

/// How long a refused write counts against the node. A node that is not ready gets no new calls, so
/// it may never learn that the cause has gone. A write that is being retried renews the time.
const REFUSAL_COUNTS_MS: u64 = 10_000;

#[derive(Default)]
pub(super) struct Health {
    /// Set if the latest statement to end found the database out of reach.
    outage: RefCell<Option<DatabaseError>>,
    refused: RefCell<Option<Refusal>>,
    /// The failed writes since the last quiet time, and when the latest was.
    failures: Cell<(u32, u64)>,
    heartbeat_failed: Cell<bool>,
    warnings: RefCell<Vec<String>>,
}

/// A write that failed although the database answers and may take others, as when a disk is full.
struct Refusal {
    label: Label,
    at: u64,
    error: DatabaseError,
}

impl Health {
    pub fn succeeded(&self, label: Label) {
        self.outage.take();
        self.refused.borrow_mut().take_if(|refusal| refusal.label == label);
        if label.class == Class::Heartbeat && self.heartbeat_failed.take() {
            self.failures.take();
        }
    }

    pub fn failed(&self, label: Label, error: &DatabaseError, now: u64) {
        let failure = Failure::of(error);
        self.outage.replace((failure == Failure::Outage).then(|| error.clone()));
        // A lane finds out for itself whether a lock is on one task or on the table.
        let is_local = matches!(failure, Failure::Data | Failure::Contention)
            || failure == Failure::Lock && label.is_batch;
        // Sweeps and changes to the schema report their own failures.
        if !label.writes || is_local || !label.is_batch && label.class == Class::Bulk {
            return;
        }
        let is_storage =
            error.sqlstate.as_deref().is_some_and(|code| code == "53100" || code.starts_with("58"));
        if label.is_batch && (is_storage || failure == Failure::Refusal) {
            self.refused.replace(Some(Refusal { label, at: now, error: error.clone() }));
        }
        if label.class == Class::Heartbeat {
            self.heartbeat_failed.set(true);
        }
        let (count, latest) = self.failures.get();
        let count = if now - latest < QUIET_MS { count.saturating_add(1) } else { 1 };
        self.failures.set((count, now));
        // One failure is usually a lost connection, which the next one mends.
        if count == 2 {
            self.warn(format!("this node cannot write: {}", failure.error(error).message));
        }
    }

    pub fn outage(&self) -> Option<DatabaseError> {
        self.outage.borrow().clone()
    }

    pub fn refusal(&self, now: u64) -> Option<DatabaseError> {
        let refused = self.refused.borrow();
        refused.as_ref().filter(|it| now - it.at < REFUSAL_COUNTS_MS).map(|it| it.error.clone())
    }

    pub fn warn(&self, warning: String) {
        self.warnings.borrow_mut().push(warning);
    }

    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FINISH: Label =
        Label { name: "finish", class: Class::Ordinary, writes: true, is_batch: true };
    const BEAT: Label = Label { name: "beat", class: Class::Heartbeat, is_batch: false, ..FINISH };

    fn error(code: &str) -> DatabaseError {
        DatabaseError { sqlstate: Some(code.into()), message: "no".into() }
    }

    #[test]
    fn a_full_disk_warns_once_and_counts_until_that_write_succeeds_or_is_not_tried_again() {
        let health = Health::default();
        for now in (0..100_000).step_by(200) {
            health.failed(FINISH, &error("53100"), now);
            health.succeeded(BEAT);
            assert!(health.refusal(now).is_some());
        }
        assert_eq!(health.take_warnings().len(), 1);
        assert!(health.refusal(100_000 + REFUSAL_COUNTS_MS).is_none());
        health.succeeded(FINISH);
        assert!(health.refusal(100_000).is_none());
    }

    #[test]
    fn each_outage_warns_once_and_a_locked_row_or_one_lost_connection_does_not() {
        let health = Health::default();
        (0..9).for_each(|now| health.failed(FINISH, &error("55P03"), now));
        (1..9).for_each(|turn| health.failed(FINISH, &error("57P01"), turn * QUIET_MS));
        assert_eq!(health.take_warnings().len(), 0);
        for _ in 0..3 {
            (0..9).for_each(|_| health.failed(BEAT, &error("57P03"), 10 * QUIET_MS));
            health.succeeded(BEAT);
        }
        assert_eq!(health.take_warnings().len(), 3);
    }
}
