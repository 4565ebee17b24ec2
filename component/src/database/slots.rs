//! Bounds the statements that Postgres runs for this node at once.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::task::{Poll, Waker};

use futures::future::poll_fn;

use crate::bindings::sql::DatabaseError;

/// A rank, and a serial number to tell equal ones apart.
type Place = (u64, u64);

pub struct Slots {
    total: usize,
    free: Cell<usize>,
    last_serial: Cell<u64>,
    waiting: RefCell<BTreeMap<Place, Waker>>,
    /// Set while every slot belongs to a statement that was given up and has not ended.
    stuck: RefCell<Option<DatabaseError>>,
}

/// The right to have one statement running, given back on drop.
pub struct Slot(Rc<Slots>);

impl Slots {
    pub fn new(total: usize) -> Rc<Self> {
        Rc::new(Self {
            total,
            free: Cell::new(total),
            last_serial: Cell::new(0),
            waiting: RefCell::default(),
            stuck: RefCell::default(),
        })
    }

    /// Waits for a slot. The lowest rank goes first. It fails if no slot is likely to come free.
    pub async fn acquire(self: &Rc<Self>, rank: u64) -> Result<Slot, DatabaseError> {
        self.last_serial.update(|serial| serial + 1);
        let waiter = Waiter(self, (rank, self.last_serial.get()));
        poll_fn(|context| {
            let mut waiting = self.waiting.borrow_mut();
            let is_next = waiting.first_key_value().is_none_or(|(first, _)| *first >= waiter.1);
            if is_next && self.free.get() > 0 {
                self.free.update(|free| free - 1);
                return Poll::Ready(Ok(Slot(self.clone())));
            }
            if let Some(cause) = &*self.stuck.borrow() {
                return Poll::Ready(Err(cause.clone()));
            }
            waiting.insert(waiter.1, context.waker().clone());
            Poll::Pending
        })
        .await
    }

    /// Notes the slots, of any class, whose statements are stuck for this cause.
    pub fn set_stuck<'a>(&self, slots: impl Iterator<Item = &'a Slot>, cause: &DatabaseError) {
        let stuck = slots.filter(|slot| std::ptr::eq(&*slot.0, self)).count();
        self.stuck.replace((stuck == self.total).then(|| cause.clone()));
        self.wake_next();
    }

    fn wake_next(&self) {
        if let Some((_, waker)) = self.waiting.borrow().first_key_value()
            && (self.free.get() > 0 || self.stuck.borrow().is_some())
        {
            waker.wake_by_ref();
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.free.update(|free| free + 1);
        self.0.wake_next();
    }
}

struct Waiter<'a>(&'a Slots, Place);

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.waiting.borrow_mut().remove(&self.1);
        self.0.wake_next();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::executor::LocalPool;
    use futures::task::LocalSpawnExt;

    use super::*;

    /// Each waiter's rank and whether it got a slot, in the order that they ended.
    type Log = Rc<RefCell<Vec<(u64, bool)>>>;

    fn wait(slots: &Rc<Slots>, ranks: &[u64]) -> (LocalPool, Log) {
        let (mut pool, log) = (LocalPool::new(), Rc::new(RefCell::new(Vec::new())));
        for &rank in ranks {
            let (slots, log) = (slots.clone(), log.clone());
            let waiter = async move {
                let slot = slots.acquire(rank).await;
                log.borrow_mut().push((rank, slot.is_ok()));
            };
            pool.spawner().spawn_local(waiter).unwrap();
        }
        pool.run_until_stalled();
        (pool, log)
    }

    fn take(slots: &Rc<Slots>) -> Slot {
        slots.acquire(0).now_or_never().unwrap().unwrap()
    }

    #[test]
    fn waiters_go_by_rank_and_one_that_leaves_holds_up_nobody() {
        let slots = Slots::new(1);
        let held = take(&slots);
        let (leaver, _) = wait(&slots, &[0]);
        let (mut pool, log) = wait(&slots, &[30, 10, 20]);
        assert_eq!(*log.borrow(), []);
        drop((held, leaver));
        pool.run_until_stalled();
        assert_eq!(*log.borrow(), [(10, true), (20, true), (30, true)]);
    }

    #[test]
    fn waiters_fail_only_once_every_slot_is_stuck() {
        let (slots, others) = (Slots::new(2), Slots::new(1));
        let held = [take(&slots), take(&others), take(&slots)];
        let (mut pool, log) = wait(&slots, &[1, 2]);
        let cause = DatabaseError { sqlstate: None, message: "stuck".into() };
        slots.set_stuck(held[..2].iter(), &cause);
        pool.run_until_stalled();
        assert_eq!(*log.borrow(), []);
        slots.set_stuck(held.iter(), &cause);
        pool.run_until_stalled();
        assert_eq!(*log.borrow(), [(1, false), (2, false)]);
    }
}
