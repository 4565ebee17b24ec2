//! Brings memory in line with the table.
//!
//! Reconciling and taking run in one loop, so a reconcile never meets a task that a take of its own
//! is still bringing in. Any other task that the table gives to this node without its knowing is an
//! orphan: the reply that would have announced it was lost, so no worker ever had it.

use std::cell::Cell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Node;
use crate::database::Sending;
use crate::database::statements::Survey;
use crate::error::Result;
use crate::runtime::Bell;

/// How often a node that hears no notifications reconciles.
const POLL_MS: u64 = 1000;

#[derive(Default)]
pub struct Reconciler {
    pub(super) bell: Bell,
    due_at: Cell<u64>,
    pub(super) busy: Cell<bool>,
}

impl Node {
    pub fn reconcile_soon(&self) {
        self.reconciler.due_at.set(0);
        self.reconciler.bell.ring();
    }

    pub(super) async fn keep_reconciling(self: Rc<Self>) {
        let (state, take_at) = (&self.reconciler, &self.taker.due_at);
        while !self.is_closing() {
            state.busy.set(true);
            let now = self.runtime.now();
            if state.due_at.get() <= now {
                let interval = self.settings.reconcile_interval_ms();
                let hearing = self.listener.is_hearing();
                state.due_at.set(now + if hearing { interval } else { interval.min(POLL_MS) });
                if let Err(error) = self.reconcile().await {
                    self.warn_unless_outage("reconcile with the table", &error);
                    state.due_at.set(state.due_at.get().min(now + POLL_MS));
                }
            }
            if take_at.get().is_some_and(|at| at <= self.runtime.now()) {
                take_at.set(None);
                if let Err(error) = self.take().await {
                    self.warn_unless_outage("take waiting tasks", &error);
                    // It may have taken some all the same.
                    state.due_at.set(state.due_at.get().min(self.runtime.now() + 100));
                }
            }
            state.busy.set(false);
            let next = state.due_at.get().min(take_at.get().unwrap_or(u64::MAX));
            self.runtime.timeout(next.saturating_sub(self.runtime.now()), state.bell.wait()).await;
        }
    }

    pub(super) async fn reconcile(self: &Rc<Self>) -> Result<()> {
        let (claims, awaited) = (self.announced_claims(), self.awaited());
        let elsewhere = awaited.iter().filter(|task| self.held_attempt(**task).is_none());
        let services = [&self.settings.service].into_iter().chain(&self.settings.former_service);
        let statement = Survey {
            services: services.filter(|_| self.is_accepting()).cloned().collect(),
            soon_ms: self.settings.reconcile_interval_ms(),
            watched: elsewhere.map(|task| String::from(*task)).collect(),
        };

        let mut found = FxHashMap::default();
        for row in self.database.run(statement, Sending::ONCE).await? {
            let (Some(task), Some(version), Some(attempt)) = (row.id, row.version, row.attempt)
            else {
                self.take_soon();
                continue;
            };
            found.insert(task, (version, row.owner_if_held.is_some().then_some(attempt)));
            match row.owner_if_held {
                Some(owner) if self.held_attempt(task).is_none_or(|held| held < attempt) => {
                    self.adopt(task, attempt, &owner, None);
                }
                _ => self.recheck_at_expiry(task, row.remaining_ms),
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
}
