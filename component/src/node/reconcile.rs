//! Brings memory in line with the table, and takes tasks that wait for a node.
//!
//! Both run in one loop. A reconcile therefore never meets a task that a take of its own is still
//! bringing in, and any other that the table gives to this node without its knowing is an orphan:
//! the reply that would have announced it was lost, so no worker ever had it.

use std::cell::Cell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Node;
use crate::bindings::calls::{Signal, StopReason};
use crate::bindings::sql::Value;
use crate::call::Call;
use crate::database::{Patience, Query};
use crate::error::Result;
use crate::id::TaskId;
use crate::runtime::Bell;
use crate::tasks::Loss;

/// How often a node that hears no notifications reconciles.
const POLL_MS: u64 = 1000;
const TAKE_BATCH: usize = 64;

#[derive(Default)]
pub struct Reconciler {
    bell: Bell,
    reconcile_at: Cell<u64>,
    take_at: Cell<Option<u64>>,
    pub(super) accepting: Cell<bool>,
    pub(super) busy: Cell<bool>,
}

impl Node {
    pub fn is_accepting(&self) -> bool {
        self.reconciler.accepting.get()
    }

    pub fn accept(&self, accepting: bool) -> Result<()> {
        if accepting {
            self.check_active("take tasks")?;
        }
        self.reconciler.accepting.set(accepting);
        self.lease.beat.ring();
        self.take_soon();
        Ok(())
    }

    pub fn take_soon(&self) {
        self.reconciler.take_at.set(Some(0));
        self.reconciler.bell.ring();
    }

    pub fn reconcile_soon(&self) {
        self.reconciler.reconcile_at.set(0);
        self.reconciler.bell.ring();
    }

    pub(super) async fn keep_reconciling(self: Rc<Self>) {
        let state = &self.reconciler;
        while !self.is_closing() {
            state.busy.set(true);
            let now = self.runtime.now();
            if state.reconcile_at.get() <= now {
                let interval = self.settings.reconcile_interval_ms();
                let hearing = self.listener.is_hearing();
                state
                    .reconcile_at
                    .set(now + if hearing { interval } else { interval.min(POLL_MS) });
                if let Err(error) = self.reconcile().await {
                    self.warn_unless_outage("reconcile with the table", &error);
                    state.reconcile_at.set(state.reconcile_at.get().min(now + POLL_MS));
                }
            }
            if state.take_at.get().is_some_and(|at| at <= self.runtime.now()) {
                state.take_at.set(None);
                if let Err(error) = self.take().await {
                    self.warn_unless_outage("take waiting tasks", &error);
                    // It may have taken some all the same.
                    state.reconcile_at.set(state.reconcile_at.get().min(self.runtime.now() + 100));
                }
            }
            state.busy.set(false);
            let next = state.reconcile_at.get().min(state.take_at.get().unwrap_or(u64::MAX));
            self.runtime.timeout(next.saturating_sub(self.runtime.now()), state.bell.wait()).await;
        }
    }

    pub(super) async fn reconcile(self: &Rc<Self>) -> Result<()> {
        let (claims, awaited) = (self.announced_claims(), self.awaited());
        let elsewhere = awaited.iter().filter(|task| self.held_attempt(**task).is_none());
        let params = vec![
            self.id_value(),
            if self.is_accepting() { self.service_value() } else { Value::Null },
            Value::Integer(self.settings.reconcile_interval_ms() as i64),
            Value::Texts(elsewhere.map(|task| String::from(*task)).collect()),
        ];
        let rows =
            self.database.run(Query::function(&self.database, "survey", params).once()).await?;

        let mut found = FxHashMap::default();
        for mut row in rows {
            let Some(task) = row.next::<Option<TaskId>>()? else {
                self.take_soon();
                continue;
            };
            let (version, attempt): (u64, u32) = (row.next()?, row.next()?);
            let (remaining_ms, owner): (Option<i64>, Option<String>) = (row.next()?, row.next()?);
            found.insert(task, (version, owner.is_some().then_some(attempt)));
            match owner {
                Some(owner) if self.held_attempt(task).is_none_or(|held| held < attempt) => {
                    self.adopt(task, attempt, &owner);
                }
                _ => self.recheck_at_expiry(task, remaining_ms),
            }
        }
        for (task, attempt) in claims {
            if found.get(&task).is_none_or(|(_, mine)| *mine != Some(attempt)) {
                self.recheck(task);
            }
        }
        for task in awaited {
            self.wake_stale(task, found.get(&task).map_or(u64::MAX, |(version, _)| *version));
        }
        Ok(())
    }

    async fn take(self: &Rc<Self>) -> Result<()> {
        if !self.is_accepting() {
            return Ok(());
        }
        let (full, most) = (Value::Texts(self.full_owners()), Value::Integer(TAKE_BATCH as i64));
        let params = vec![self.id_value(), self.service_value(), full, most];
        let rows =
            self.database.run(Query::function(&self.database, "take", params).once()).await?;
        if rows.len() >= TAKE_BATCH {
            self.take_soon();
        }
        for mut row in rows {
            if let Some(task) = row.next::<Option<TaskId>>()? {
                let (attempt, owner): (u32, String) = (row.next()?, row.next()?);
                self.adopt(task, attempt, &owner);
                self.tell_watchers(task, u64::MAX, row.next::<Option<String>>()?.as_deref());
            } else {
                let at = self.runtime.now() + row.next::<u64>()? + 1;
                let sooner = self.reconciler.take_at.get().map_or(at, |other| other.min(at));
                self.reconciler.take_at.set(Some(sooner));
            }
        }
        Ok(())
    }

    /// Takes charge of a task that the table has given to this node.
    fn adopt(self: &Rc<Self>, task: TaskId, attempt: u32, owner: &str) {
        self.hold(task, attempt, owner);
        let call = Call::background(self, Patience::Endless);
        self.runtime.spawn(async move {
            if call.hand_to_host(task, attempt).await.is_err() {
                call.node.let_go(task, attempt, StopReason::Superseded);
            }
        });
    }
}

impl Call {
    async fn hand_to_host(&self, task: TaskId, attempt: u32) -> Result<()> {
        // What named the task may be out of date: its worker may have ended since.
        let state = self.check_claim(task, attempt).await?;
        if attempt == 1 {
            // Its creator was given an error, so running it would be a surprise.
            return self.settle(task, attempt, Loss::Unconfirmed).await;
        }
        let remaining_ms = state.remaining_ms;
        let detail = self.detail(state).await?;
        if !self.node.is_accepting() {
            return self.settle(task, attempt, Loss::Unstarted).await;
        }
        if self.node.announce(task, attempt, remaining_ms) {
            self.node.signal(Signal::Run(detail));
        }
        Ok(())
    }
}
