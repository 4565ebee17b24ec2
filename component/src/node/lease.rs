//! The heartbeat, and the rescue of dead nodes' tasks.

use std::rc::Rc;

use futures::future::join_all;

use super::Node;
use crate::bindings::calls::Signal;
use crate::bindings::sql::Value;
use crate::call::Call;
use crate::database::{Backoff, LONGEST_PAUSE_MS, Patience, Query};
use crate::error::{ErrorKind, Result};
use crate::id::TaskId;
use crate::runtime::Bell;
use crate::tasks::Loss;

const RESCUE_BATCH: i64 = 1000;

#[derive(Default)]
pub struct Lease {
    pub(super) beat: Bell,
    rescue: Bell,
}

impl Node {
    pub(super) fn beat_query(&self) -> Query {
        let accepting = Value::Boolean(self.is_accepting());
        let lease = Value::Integer(self.settings.lease_ms as i64);
        let params = vec![self.id_value(), self.service_value(), accepting, lease];
        Query::function(&self.database, "beat", params)
    }

    pub(super) async fn keep_beating(self: Rc<Self>) {
        let interval = self.settings.beat_interval_ms();
        loop {
            self.runtime.timeout(interval, self.lease.beat.wait()).await;
            let Err(error) = self.beat().await else { continue };

            self.warn("renew this node's lease", &error);
            let mut backoff = Backoff::default();
            while self.beat().await.is_err() {
                self.runtime.sleep(backoff.next_ms(LONGEST_PAUSE_MS).min(interval)).await;
            }
            self.listener.retry.ring();
            self.reconcile_soon();
        }
    }

    async fn beat(&self) -> Result<()> {
        // A silent connection must be given up while there is lease left to try another.
        let query = self.beat_query().heartbeat(self.settings.beat_interval_ms().max(1000));
        if self.database.one(query).await?.next()? {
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
                    self.lease.rescue.ring();
                }
                Err(error) => self.warn_unless_outage("look for dead nodes", &error),
            }
        }
    }

    /// Rivals may do the same at once, or the holder may finish first: the attempt decides.
    async fn rescue(self: &Rc<Self>) -> Result<u32> {
        let params = vec![self.id_value(), Value::Integer(RESCUE_BATCH)];
        let rows = self.database.run(Query::function(&self.database, "abandoned", params).once());
        let call = Call::background(self, Patience::Brief);
        let settle = async |mut row: crate::database::Row| {
            let (task, attempt): (TaskId, u32) = (row.next()?, row.next()?);
            call.settle(task, attempt, Loss::Died("its node stopped responding")).await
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

    /// The heartbeat already reports an outage, once.
    pub(super) fn warn_unless_outage(&self, doing: &str, error: &crate::error::Error) {
        if error.kind != ErrorKind::Unavailable {
            self.warn(doing, error);
        }
    }
}
