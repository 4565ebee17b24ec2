//! Spawning and timers for futures that only move when the host calls in.

mod bell;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::pin;
use std::task::{Poll, Waker};

use futures::executor::LocalSpawner;
use futures::future::{Either, poll_fn, select};
use futures::task::LocalSpawnExt;

pub use self::bell::Bell;

/// A deadline, and a serial number to tell equal ones apart.
type TimerKey = (u64, u64);

pub struct Runtime {
    spawner: LocalSpawner,
    now: Cell<u64>,
    timers: RefCell<BTreeMap<TimerKey, Waker>>,
    last_timer: Cell<u64>,
}

impl Runtime {
    pub fn new(spawner: LocalSpawner) -> Self {
        Self { spawner, now: Cell::new(0), timers: RefCell::default(), last_timer: Cell::new(0) }
    }

    pub fn spawn(&self, future: impl Future<Output = ()> + 'static) {
        // It fails only while the instance is being dropped.
        let _ = self.spawner.spawn_local(future);
    }

    /// The monotonic clock at the start of this step.
    pub fn now(&self) -> u64 {
        self.now.get()
    }

    pub fn advance(&self, now: u64) {
        self.now.set(now);
        let mut timers = self.timers.borrow_mut();
        while let Some(due) = timers.first_entry().filter(|timer| timer.key().0 <= now) {
            due.remove().wake();
        }
    }

    pub fn until_next_timer(&self) -> Option<u64> {
        self.timers.borrow().first_key_value().map(|((deadline, _), _)| deadline - self.now())
    }

    pub async fn sleep(&self, ms: u64) {
        self.last_timer.set(self.last_timer.get() + 1);
        let timer = Timer(self, (self.now().saturating_add(ms), self.last_timer.get()));
        poll_fn(|context| {
            if timer.1.0 <= self.now() {
                return Poll::Ready(());
            }
            self.timers.borrow_mut().insert(timer.1, context.waker().clone());
            Poll::Pending
        })
        .await;
    }

    pub async fn timeout<T>(&self, ms: u64, future: impl Future<Output = T>) -> Option<T> {
        match select(pin!(future), pin!(self.sleep(ms))).await {
            Either::Left((output, _)) => Some(output),
            Either::Right(_) => None,
        }
    }
}

struct Timer<'a>(&'a Runtime, TimerKey);

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        self.0.timers.borrow_mut().remove(&self.1);
    }
}
