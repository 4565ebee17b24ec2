//! The claims that this node holds.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Node;
use crate::bindings::calls::{Signal, StopReason};
use crate::bindings::types::Claim;
use crate::call::Call;
use crate::database::Retry;
use crate::error::{Error, Result};
use crate::id::TaskId;

#[derive(Default)]
pub struct Claims {
    claims: FxHashMap<TaskId, Holding>,
    per_owner: FxHashMap<Rc<str>, u32>,
}

struct Holding {
    attempt: u32,
    owner: Rc<str>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// A create is in flight, so the task's row may not exist yet.
    Reserved,
    /// The table has given the task to this node.
    Taken,
    /// The host has been given the claim.
    Announced,
}

impl Node {
    pub fn holds(&self, claim: &Claim) -> bool {
        TaskId::parse(&claim.task).is_ok_and(|task| self.held_attempt(task) == Some(claim.attempt))
    }

    pub fn held_attempt(&self, task: TaskId) -> Option<u32> {
        self.held.borrow().claims.get(&task).map(|holding| holding.attempt)
    }

    /// The owner of a task that this node holds.
    pub fn held_owner(&self, task: TaskId) -> Option<Rc<str>> {
        self.held.borrow().claims.get(&task).map(|holding| holding.owner.clone())
    }

    pub fn check_room(&self, owner: &str) -> Result<()> {
        let limit = self.settings.max_running_per_owner;
        if self.held.borrow().per_owner.get(owner).is_some_and(|running| *running >= limit) {
            return Err(Error::owner_at_limit("max-running-per-owner", limit.into()));
        }
        Ok(())
    }

    pub fn running(&self) -> u32 {
        self.held.borrow().claims.len() as u32
    }

    /// Records the claim that a create is about to store, so that it is never taken for an orphan.
    pub fn reserve(self: &Rc<Self>, task: TaskId, owner: &str) {
        // A create that is replayed after a trap may find that its task has been taken since.
        if self.held_attempt(task).is_none() {
            self.record(task, 1, owner, Stage::Reserved);
        }
    }

    /// Forgets a reservation that has not become a claim.
    pub fn drop_reservation(self: &Rc<Self>, task: TaskId) {
        if self.held.borrow().claims.get(&task).is_some_and(|it| it.stage == Stage::Reserved) {
            self.let_go(task, 1, StopReason::Superseded);
        }
    }

    /// Records a claim that the table has given to this node, before the host hears of it.
    pub fn hold(self: &Rc<Self>, task: TaskId, attempt: u32, owner: &str) {
        self.record(task, attempt, owner, Stage::Taken);
    }

    fn record(self: &Rc<Self>, task: TaskId, attempt: u32, owner: &str, stage: Stage) {
        if let Some(earlier) = self.held_attempt(task) {
            self.let_go(task, earlier, StopReason::Superseded);
        }
        let held = &mut *self.held.borrow_mut();
        let known = held.per_owner.get_key_value(owner).map(|(owner, _)| owner.clone());
        let owner = known.unwrap_or_else(|| owner.into());
        *held.per_owner.entry(owner.clone()).or_default() += 1;
        held.claims.insert(task, Holding { attempt, owner, stage });
    }

    /// Notes that the host is given the claim. False if it has ended meanwhile.
    pub fn announce(
        self: &Rc<Self>,
        task: TaskId,
        attempt: u32,
        remaining_ms: Option<i64>,
    ) -> bool {
        match self.held.borrow_mut().claims.get_mut(&task) {
            Some(holding) if holding.attempt == attempt => holding.stage = Stage::Announced,
            _ => return false,
        }
        self.recheck_at_expiry(task, remaining_ms);
        true
    }

    /// Ends a claim, if this node holds it.
    pub fn let_go(self: &Rc<Self>, task: TaskId, attempt: u32, reason: StopReason) {
        if self.held_attempt(task) != Some(attempt) {
            return;
        }
        let mut held = self.held.borrow_mut();
        let Some(Holding { owner, stage, .. }) = held.claims.remove(&task) else { return };
        match held.per_owner.get_mut(&owner) {
            Some(running) if *running > 1 => *running -= 1,
            _ => drop(held.per_owner.remove(&owner)),
        }
        drop(held);
        self.slot_is_free();
        if stage == Stage::Announced {
            // A worker that waits for an answer must learn of it too.
            self.wake_worker(task);
            self.signal(Signal::Stop((Claim { task: task.into(), attempt }, reason)));
        }
    }

    /// Reads a held task again, and stops its worker if the claim has ended.
    pub(super) fn recheck(self: &Rc<Self>, task: TaskId) {
        let Some(attempt) = self.announced_attempt(task) else { return };
        let call = Call::background(self, Retry::UntilDeadline);
        self.runtime.spawn(async move {
            // After an error here, the next reconcile tries again.
            if let Ok(state) = call.check_claim(task, attempt).await {
                call.node.recheck_at_expiry(task, state.remaining_ms);
            }
        });
    }

    /// A later expiry needs no timer yet: a reconcile will come first.
    pub(super) fn recheck_at_expiry(self: &Rc<Self>, task: TaskId, remaining_ms: Option<i64>) {
        let horizon = self.settings.reconcile_interval_ms() as i64;
        let Some(remaining) = remaining_ms.filter(|remaining| *remaining <= horizon) else {
            return;
        };
        let node = self.clone();
        self.runtime.spawn(async move {
            node.runtime.sleep(remaining.max(0) as u64 + 1).await;
            node.recheck(task);
        });
    }

    fn announced_attempt(&self, task: TaskId) -> Option<u32> {
        let held = self.held.borrow();
        held.claims.get(&task).filter(|it| it.stage == Stage::Announced).map(|it| it.attempt)
    }

    pub(super) fn announced_claims(&self) -> Vec<(TaskId, u32)> {
        let held = self.held.borrow();
        let announced = held.claims.iter().filter(|(_, holding)| holding.stage == Stage::Announced);
        announced.map(|(task, holding)| (*task, holding.attempt)).collect()
    }

    pub(super) fn holds_nothing(&self) -> bool {
        self.held.borrow().claims.is_empty()
    }

    /// Those owners, and how many more tasks each may run here.
    pub(super) fn owners_with_less_room_than(&self, room: u32) -> (Vec<String>, Vec<u64>) {
        let (held, limit) = (self.held.borrow(), self.settings.max_running_per_owner);
        let rooms = held.per_owner.iter().map(|(owner, it)| (owner, limit.saturating_sub(*it)));
        let less = rooms.filter(|(_, left)| *left < room);
        less.map(|(owner, left)| (owner.to_string(), u64::from(left))).unzip()
    }
}
