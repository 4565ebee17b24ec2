//! A fixed amount of something, shared so that no owner can take all of it.
//!
//! An owner may hold at most a multiple of what is still free. With a multiple of one, a lone owner
//! gets about half, a second owner half of the rest, and so on. Nothing is set aside for owners who
//! are absent, and a newcomer always finds room.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::{Notify, oneshot};

/// Clones share one pool.
#[derive(Clone)]
pub struct Pool(Arc<Inner>);

struct Inner {
    size: usize,
    ledger: Mutex<Ledger>,
    repaid: Notify,
}

#[derive(Default)]
struct Ledger {
    used: usize,
    /// Only owners who hold something are listed.
    held: HashMap<Arc<str>, usize>,
    /// Oldest first.
    waiting: Vec<Waiter>,
}

struct Waiter {
    owner: Arc<str>,
    amount: usize,
    grant: oneshot::Sender<Charge>,
}

/// A part of a pool. Dropping it gives the part back.
pub struct Charge {
    pool: Pool,
    owner: Arc<str>,
    amount: usize,
}

impl Ledger {
    /// Enters an amount if the owner would then hold at most `multiple` times what is free now.
    fn admit(&mut self, size: usize, owner: &Arc<str>, amount: usize, multiple: usize) -> bool {
        let (free, held) = (size.saturating_sub(self.used), self.held.get(owner).unwrap_or(&0));
        let fits = amount <= free && held + amount <= free.saturating_mul(multiple);
        if fits {
            self.enter(owner, amount);
        }
        fits
    }

    fn enter(&mut self, owner: &Arc<str>, amount: usize) {
        self.used += amount;
        *self.held.entry(owner.clone()).or_default() += amount;
    }

    fn strike(&mut self, owner: &Arc<str>, amount: usize) {
        self.used -= amount;
        match self.held.get_mut(owner) {
            Some(held) if *held > amount => *held -= amount,
            _ => _ = self.held.remove(owner),
        }
    }
}

impl Pool {
    pub fn new(size: usize) -> Self {
        Self(Arc::new(Inner { size, ledger: Mutex::default(), repaid: Notify::new() }))
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.ledger.lock().expect("nothing panics while it holds the ledger")
    }

    /// An amount over half of the pool counts as half. Otherwise it might never fit.
    fn counted(&self, amount: usize) -> usize {
        amount.min(self.0.size.div_ceil(2))
    }

    fn charge(&self, owner: &Arc<str>, amount: usize) -> Charge {
        Charge { pool: self.clone(), owner: owner.clone(), amount }
    }

    /// Takes an amount if that leaves the owner with at most `multiple` times what is free now.
    pub fn try_take(&self, owner: &Arc<str>, amount: usize, multiple: usize) -> Option<Charge> {
        let amount = self.counted(amount);
        let fits = self.ledger().admit(self.0.size, owner, amount, multiple);
        fits.then(|| self.charge(owner, amount))
    }

    /// Waits until an amount fits with a multiple of one. Safe to cancel.
    pub async fn take(&self, owner: &Arc<str>, amount: usize) -> Charge {
        let amount = self.counted(amount);
        let (grant, granted) = oneshot::channel();
        {
            let mut ledger = self.ledger();
            if ledger.admit(self.0.size, owner, amount, 1) {
                return self.charge(owner, amount);
            }
            ledger.waiting.retain(|waiter| !waiter.grant.is_closed());
            ledger.waiting.push(Waiter { owner: owner.clone(), amount, grant });
        }
        granted.await.expect("a waiter leaves the ledger only with its grant")
    }

    /// Takes an amount whether or not it fits.
    pub fn overdraw(&self, owner: &Arc<str>, amount: usize) -> Charge {
        let amount = self.counted(amount);
        self.ledger().enter(owner, amount);
        self.charge(owner, amount)
    }

    /// Resolves when more than half of the pool is free.
    pub async fn until_mostly_free(&self) {
        loop {
            let repaid = self.0.repaid.notified();
            if self.used() < self.0.size.div_ceil(2) {
                return;
            }
            repaid.await;
        }
    }

    fn used(&self) -> usize {
        self.ledger().used
    }
}

impl Charge {
    /// Gives back whatever it holds beyond an amount.
    pub fn shrink_to(&mut self, amount: usize) {
        let excess = self.amount.saturating_sub(amount);
        if excess == 0 {
            return;
        }
        self.amount = amount;
        let mut ledger = self.pool.ledger();
        ledger.strike(&self.owner, excess);
        let mut waiting = std::mem::take(&mut ledger.waiting);
        waiting.retain(|waiter| !waiter.grant.is_closed());
        let fits = |it: &mut Waiter| ledger.admit(self.pool.0.size, &it.owner, it.amount, 1);
        let admitted: Vec<_> = waiting.extract_if(.., fits).collect();
        ledger.waiting = waiting;
        // The charge of a waiter who has just left is dropped at once, and that needs the ledger.
        drop(ledger);
        for Waiter { owner, amount, grant } in admitted {
            _ = grant.send(self.pool.charge(&owner, amount));
        }
        self.pool.0.repaid.notify_waiters();
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn fill(pool: &Pool, owner: &str, multiple: usize) -> Vec<Charge> {
        std::iter::from_fn(|| pool.try_take(&owner.into(), 1, multiple)).collect()
    }

    #[test]
    fn each_greedy_owner_leaves_room_for_the_next() {
        let pool = Pool::new(1024);
        let taken = ["a", "b", "c"].map(|owner| fill(&pool, owner, 1));
        assert_eq!(taken.each_ref().map(Vec::len), [512, 256, 128]);
        assert_eq!(fill(&Pool::new(1024), "a", 7).len(), 896);
    }

    #[test]
    fn an_amount_larger_than_the_pool_fits_once() {
        let (pool, owner) = (Pool::new(100), "a".into());
        let _first = pool.try_take(&owner, 5000, 1).unwrap();
        assert!(pool.try_take(&owner, 5000, 1).is_none());
        assert!(pool.try_take(&"b".into(), 10, 1).is_some());
    }

    #[test]
    fn many_waiters_who_have_left_are_passed_over() {
        let (pool, owner) = (Pool::new(100), "a".into());
        let first = pool.try_take(&owner, 50, 1).unwrap();
        let mut waiters: Vec<_> = (0..5000).map(|_| pool.take(&owner, 50).boxed()).collect();
        assert!(waiters.iter_mut().all(|waiter| waiter.now_or_never().is_none()));
        let last = waiters.pop().unwrap();
        drop((waiters, first));
        assert!(last.now_or_never().is_some());
    }

    #[test]
    fn any_history_stays_within_the_pool_and_serves_every_waiter() {
        let owners: [Arc<str>; 3] = ["a".into(), "b".into(), "c".into()];
        for mut seed in 1..200_u64 {
            let mut random = |below: usize| {
                seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                (seed >> 33) as usize % below
            };
            let pool = Pool::new(1000);
            let (mut waiters, mut charges) = (Vec::new(), Vec::<Charge>::new());
            for step in 0..1000 {
                let (choice, at) = (if step < 300 { random(6) } else { 5 }, random(1000));
                match choice {
                    0..=2 => waiters.push(pool.take(&owners[choice], 1 + random(700)).boxed()),
                    3 if !waiters.is_empty() => drop(waiters.remove(at % waiters.len())),
                    4 => charges.iter_mut().take(1).for_each(|it| it.shrink_to(at / 2)),
                    _ if !charges.is_empty() => drop(charges.remove(at % charges.len())),
                    _ => {}
                }
                waiters.retain_mut(|it| it.now_or_never().map(|it| charges.push(it)).is_none());
                assert_eq!(pool.used(), charges.iter().map(|it| it.amount).sum::<usize>());
                assert!(pool.used() <= 1000);
            }
            assert!(waiters.is_empty() && pool.ledger().held.is_empty());
        }
    }
}
