//! Keeps small batches from crowding the database.
//!
//! A statement costs as much as some twenty of its rows. So on a busy node a small batch lets what
//! is in flight land first, and grows meanwhile.

use std::cell::{Cell, RefCell};
use std::task::{Poll, Waker};

use futures::future::poll_fn;

use super::Database;

/// With fewer entries in flight, nothing is held.
const BUSY: usize = 3;
/// A batch this large gains little from growing.
const WORTHWHILE: usize = 32;
/// A database counts as near for a while after it has answered this quickly. With a distant one,
/// waiting would cost more than it saves.
const QUICK_MS: u64 = 2;
const NEAR_FOR_MS: u64 = 10_000;
/// The longest hold, counted from when the latest statement was sent.
const HOLD_MS: u64 = 5;

#[derive(Default)]
pub(super) struct Pace {
    entries_in_flight: Cell<usize>,
    last_sent: Cell<u64>,
    near_until: Cell<u64>,
    held: RefCell<Vec<Waker>>,
}

/// Counts a batch as in flight until it is dropped.
pub struct Flight<'a> {
    database: &'a Database,
    entries: usize,
    sent: u64,
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        let Database { pace, runtime, .. } = self.database;
        pace.entries_in_flight.update(|all| all - self.entries);
        if runtime.now() - self.sent <= QUICK_MS {
            pace.near_until.set(runtime.now() + NEAR_FOR_MS);
        }
    }
}

impl Database {
    /// Whether held batches should wait one more step. Callers that were just answered are about to
    /// call again, and a batch that went first would stay out of step with them for good.
    pub fn awaits_callers(&self, answered: usize) -> bool {
        answered >= BUSY && !self.pace.held.borrow().is_empty()
    }

    /// Lets each held batch see whether it may go now, and says whether there was one.
    pub fn review_held(&self) -> bool {
        let mut held = self.pace.held.borrow_mut();
        let any = !held.is_empty();
        held.drain(..).for_each(Waker::wake);
        any
    }

    /// Waits until a batch, which has `entries()` so far, should go.
    pub async fn keep_pace(&self, entries: impl Fn() -> usize) -> Flight<'_> {
        let pace = &self.pace;
        let may_go = || pace.entries_in_flight.get() < BUSY || entries() >= WORTHWHILE;
        let left = (pace.last_sent.get() + HOLD_MS).saturating_sub(self.runtime.now());
        if left > 0 && self.runtime.now() < pace.near_until.get() && !may_go() {
            let turn = poll_fn(|context| {
                if may_go() {
                    return Poll::Ready(());
                }
                pace.held.borrow_mut().push(context.waker().clone());
                Poll::Pending
            });
            self.runtime.timeout(left, turn).await;
        }
        let (entries, sent) = (entries(), self.runtime.now());
        pace.entries_in_flight.update(|others| others + entries);
        pace.last_sent.set(sent);
        Flight { database: self, entries, sent }
    }
}
