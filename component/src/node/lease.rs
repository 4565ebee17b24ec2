//! The heartbeat, and the rescue of dead nodes' tasks.

use std::cell::Cell;
use std::rc::Rc;

use futures::future::join_all;

use super::Node;
use crate::bindings::calls::Signal;
use crate::bindings::types::Status;
use crate::call::Call;
use crate::database::statements::{Abandoned, AbandonedRow, Beat};
use crate::database::{Backoff, LONGEST_PAUSE_MS, Retry, Sending, Utf8};
use crate::error::{ErrorKind, Result};
use crate::runtime::Bell;
use crate::tasks::Loss;

const RESCUE_BATCH: u64 = 1000;

#[derive(Default)]
pub struct Lease {
    pub(super) beat: Bell,
    rescue: Bell,
    /// The tasks that this node has ended, which its heartbeat reports.
    completed: Cell<u64>,
    failed: Cell<u64>,
}

impl Node {
    pub fn count_ending(&self, status: Status) {
        match status {
            Status::Completed => self.lease.completed.update(|count| count + 1),
            Status::Failed => self.lease.failed.update(|count| count + 1),
            _ => {}
        }
    }

    pub(super) fn heartbeat(&self) -> Beat {
        Beat {
            accepting: self.is_accepting(),
            lease_ms: self.settings.lease_ms,
            about: self.settings.about.clone().map(Utf8),
            tools: self.taker.tools.borrow().clone(),
            running: self.running().into(),
            completed: self.lease.completed.get(),
            failed: self.lease.failed.get(),
        }
    }

    pub(super) async fn keep_beating(self: Rc<Self>) {
        let interval = self.settings.beat_interval_ms();
        loop {
            self.runtime.timeout(interval, self.lease.beat.wait()).await;
            if self.beat().await.is_ok() {
                continue;
            }
            let mut backoff = Backoff::default();
            while self.beat().await.is_err() {
                self.runtime.sleep(backoff.next_ms(LONGEST_PAUSE_MS).min(interval)).await;
            }
            self.listener.retry.ring();
            self.reconcile_soon();
        }
    }

    async fn beat(&self) -> Result<()> {
        let how = Sending::heartbeat(self.settings.beat_interval_ms());
        if self.database.one(self.heartbeat(), how).await?.any_lapsed {
            self.lease.rescue.ring();
        }
        Ok(())
    }

    pub(super) async fn keep_rescuing(self: Rc<Self>) {
        loop {
            self.runtime.timeout(self.settings.lease_ms, self.lease.rescue.wait()).await;
            match self.rescue().await {
                Ok(0) => {}
                Ok(rescued) => {
                    self.signal(Signal::Rescued(rescued));
                    // Under a limit, the dead node's slots are free again.
                    self.take_soon();
                    self.lease.rescue.ring();
                }
                Err(error) => self.warn_unless_outage("look for dead nodes", &error),
            }
        }
    }

    /// Rivals may do the same at once, or the holder may finish first: the attempt decides.
    async fn rescue(self: &Rc<Self>) -> Result<u32> {
        let rows = self.database.run(Abandoned { most: RESCUE_BATCH }, Sending::ONCE);
        let call = Call::background(self, Retry::UntilDeadline);
        let settle = |row: AbandonedRow| {
            let loss = Loss::Died { cause: "its node stopped responding", ago_ms: row.lost_ms };
            call.settle(row.id, row.attempt, loss)
        };
        let mut rescued = 0;
        for outcome in join_all(rows.await?.into_iter().map(settle)).await {
            match outcome {
                Ok(()) => rescued += 1,
                Err(error) if error.ends_claim() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(rescued)
    }

    /// An outage is already reported, once, as a failure to write.
    pub(super) fn warn_unless_outage(&self, doing: &str, error: &crate::error::Error) {
        if error.kind != ErrorKind::Unavailable {
            self.warn(doing, error);
        }
    }
}
