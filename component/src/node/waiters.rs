//! Calls that wait for a task to change.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Node;
use crate::id::TaskId;
use crate::runtime::Bell;

#[derive(Default)]
pub struct Waiters(RefCell<FxHashMap<TaskId, Vec<Rc<Waiting>>>>);

struct Waiting {
    bell: Bell,
    /// The highest version that the task may have reached since the last wait.
    latest: Cell<u64>,
    is_worker: bool,
}

impl Waiting {
    fn wake(&self, version: u64) {
        self.latest.set(self.latest.get().max(version));
        self.bell.ring();
    }
}

/// Made before the first read, so that no change can fall between a read and the wait.
pub struct Waiter<'a> {
    node: &'a Node,
    task: TaskId,
    waiting: Rc<Waiting>,
}

impl Node {
    pub fn waiter(&self, task: TaskId, is_worker: bool) -> Waiter<'_> {
        let waiting = Rc::new(Waiting { bell: Bell::default(), latest: Cell::new(0), is_worker });
        self.waiters.0.borrow_mut().entry(task).or_default().push(waiting.clone());
        Waiter { node: self, task, waiting }
    }

    /// A task may have changed: everything here that depends on it looks again.
    pub fn wake(self: &Rc<Self>, task: TaskId) {
        self.wake_stale(task, u64::MAX);
        let is_worker = |all: &Vec<Rc<Waiting>>| all.iter().any(|waiting| waiting.is_worker);
        // A waiting worker checks its own claim.
        if !self.waiters.0.borrow().get(&task).is_some_and(is_worker) {
            self.recheck(task);
        }
    }

    /// Wakes only those who have not seen this version.
    pub fn wake_stale(&self, task: TaskId, version: u64) {
        self.note_change(task);
        self.waiters.0.borrow().get(&task).into_iter().flatten().for_each(|it| it.wake(version));
    }

    pub(super) fn wake_worker(&self, task: TaskId) {
        let waiters = self.waiters.0.borrow();
        waiters
            .get(&task)
            .into_iter()
            .flatten()
            .filter(|it| it.is_worker)
            .for_each(|it| it.wake(u64::MAX));
    }

    pub(super) fn awaited(&self) -> Vec<TaskId> {
        self.waiters.0.borrow().keys().copied().collect()
    }
}

impl Waiter<'_> {
    /// Waits for a sign of a change after version `seen`, or for the time to live to run out.
    pub async fn changed(&self, seen: u64, remaining_ms: Option<i64>) {
        let changed = async {
            while self.waiting.latest.take() <= seen {
                self.waiting.bell.wait().await;
            }
        };
        match remaining_ms {
            Some(remaining) => {
                _ = self.node.runtime.timeout(remaining.max(1) as u64, changed).await
            }
            None => changed.await,
        }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut waiters = self.node.waiters.0.borrow_mut();
        let Some(all) = waiters.get_mut(&self.task) else { return };
        all.retain(|other| !Rc::ptr_eq(other, &self.waiting));
        if all.is_empty() {
            waiters.remove(&self.task);
        }
    }
}
