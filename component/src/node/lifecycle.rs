//! Joining and leaving.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures::FutureExt;
use futures::future::{AbortHandle, LocalBoxFuture, Shared, abortable, join_all};

use super::Node;
use crate::call::Call;
use crate::database::{LONGEST_PAUSE_MS, Patience, Query};
use crate::error::Result;
use crate::tasks::Loss;

const SWEEP_INTERVAL_MS: u64 = 10_000;

#[derive(Default)]
pub struct Lifecycle {
    joined: Cell<bool>,
    joining: RefCell<Option<Shared<LocalBoxFuture<'static, Result<()>>>>>,
    closing: Cell<bool>,
    background: RefCell<Vec<AbortHandle>>,
}

impl Call {
    /// Waits until the schema has been checked and the node has a lease.
    pub async fn join(&self) -> Result<()> {
        if self.node.lifecycle.joined.get() { Ok(()) } else { Box::pin(self.join_slowly()).await }
    }

    async fn join_slowly(&self) -> Result<()> {
        let node = &self.node;
        loop {
            let start = || node.clone().join().boxed_local().shared();
            let joining = node.lifecycle.joining.borrow_mut().get_or_insert_with(start).clone();
            match joining.await {
                Err(_) if self.patience == Patience::Endless => {
                    node.runtime.sleep(LONGEST_PAUSE_MS).await;
                }
                joined => return joined,
            }
        }
    }

    pub async fn ready(&self) -> Result<()> {
        self.node.database.version().await.map(drop)
    }
}

impl Node {
    pub fn start(self: &Rc<Self>) {
        if self.settings.passive {
            return;
        }
        let call = Call::background(self, Patience::Endless);
        self.in_background(async move {
            let (_, node) = (call.join().await, &call.node);
            node.in_background(node.clone().keep_beating());
            node.in_background(node.clone().keep_listening());
            node.in_background(node.clone().keep_reconciling());
            node.in_background(node.clone().keep_rescuing());
            if node.settings.sweep {
                node.in_background(node.clone().keep_sweeping());
            }
        });
    }

    pub fn is_closing(&self) -> bool {
        self.lifecycle.closing.get()
    }

    pub async fn close(self: Rc<Self>) {
        self.lifecycle.closing.set(true);
        self.reconciler.accepting.set(false);
        self.waiting_calls.borrow().values().for_each(AbortHandle::abort);
        self.until(|| self.queued.get().0 == 0 && !self.reconciler.busy.get()).await;

        let active = self.lifecycle.joined.get() && !self.settings.passive;
        if active {
            // An orphan left behind would count as started.
            let _ = self.reconcile().await;
        }
        let call = Call::background(&self, Patience::Endless);
        let claims = self.announced_claims().into_iter();
        join_all(claims.map(|(task, attempt)| call.settle(task, attempt, Loss::HandedOver))).await;
        self.until(|| self.holds_nothing() && !self.hints.borrow().sending).await;

        self.lifecycle.background.take().iter().for_each(AbortHandle::abort);
        if active {
            // If this fails, the lease runs out by itself.
            let leave = Query::function(&self.database, "leave", vec![self.id_value()]).once();
            let _ = self.database.run(leave).await;
        }
    }

    async fn join(self: Rc<Self>) -> Result<()> {
        let mut joined = self.database.ensure_schema(self.settings.migrate).await;
        if joined.is_ok() && !self.settings.passive {
            joined = self.database.run(self.beat_query()).await.map(drop);
        }
        self.lifecycle.joined.set(joined.is_ok());
        self.lifecycle.joining.take();
        joined
    }

    async fn keep_sweeping(self: Rc<Self>) {
        loop {
            self.runtime.sleep(SWEEP_INTERVAL_MS.min(self.settings.lease_ms)).await;
            if let Err(error) = Call::background(&self, Patience::None).sweep().await {
                self.warn_unless_outage("sweep", &error);
            }
        }
    }

    fn in_background(&self, work: impl Future<Output = ()> + 'static) {
        let (work, handle) = abortable(work);
        self.lifecycle.background.borrow_mut().push(handle);
        self.runtime.spawn(work.map(drop));
    }

    async fn until(&self, condition: impl Fn() -> bool) {
        while !condition() {
            self.runtime.sleep(1).await;
        }
    }
}
