//! Joining and leaving.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures::FutureExt;
use futures::future::{AbortHandle, LocalBoxFuture, Shared, abortable, join_all};

use super::Node;
use crate::bindings::calls::Signal;
use crate::call::Call;
use crate::database::statements::{Leave, Version};
use crate::database::{LONGEST_PAUSE_MS, Retry, Sending};
use crate::error::Result;
use crate::tasks::Loss;

const SWEEP_INTERVAL_MS: u64 = 10_000;

#[derive(Default)]
pub struct Lifecycle {
    joined: Cell<bool>,
    joining: RefCell<Option<Shared<LocalBoxFuture<'static, Result<()>>>>>,
    /// Set if the schema lacks indexes: whether this node may build them.
    lacks_indexes: Cell<Option<bool>>,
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
                Err(_) if self.retry == Retry::Forever => {
                    node.runtime.sleep(LONGEST_PAUSE_MS).await;
                }
                joined => return joined,
            }
        }
    }

    pub async fn ready(&self) -> Result<()> {
        // An operator's commands open a passive node, and most of them only read.
        if self.node.settings.passive {
            return self.node.database.run(Version {}, Sending::USUAL).await.map(drop);
        }
        self.node.database.check_writing().await
    }

    pub async fn upgrade(&self) -> Result<()> {
        self.node.database.build_indexes(&self.node.runtime).await
    }
}

impl Node {
    pub fn start(self: &Rc<Self>) {
        if self.settings.passive {
            return;
        }
        let call = Call::background(self, Retry::Forever);
        self.in_background(async move {
            let (_, node) = (call.join().await, &call.node);
            node.in_background(node.clone().keep_beating());
            node.in_background(node.clone().keep_listening());
            node.in_background(node.clone().keep_reconciling());
            node.in_background(node.clone().keep_rescuing());
            node.in_background(node.clone().finish_upgrade());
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
        self.stop_accepting();
        self.waiting_calls.borrow().values().for_each(AbortHandle::abort);
        self.until(|| self.queued.get().0 == 0 && !self.reconciler.busy.get()).await;

        let active = self.lifecycle.joined.get() && !self.settings.passive;
        if active {
            // An orphan left behind would count as started.
            let _ = self.reconcile().await;
        }
        let call = Call::background(&self, Retry::Forever);
        let claims = self.announced_claims().into_iter();
        let loss = Loss::HandedOver("its node shut down");
        join_all(claims.map(|(task, attempt)| call.settle(task, attempt, loss))).await;
        self.until(|| self.holds_nothing() && !self.hints.borrow().sending).await;

        self.lifecycle.background.take().iter().for_each(AbortHandle::abort);
        if active {
            // If this fails, the lease runs out by itself.
            let _ = self.database.run(Leave {}, Sending::ONCE).await;
        }
    }

    async fn join(self: Rc<Self>) -> Result<()> {
        let mut joined = self.database.ensure_schema(self.settings.migrate).await.map(|found| {
            let may_build = self.settings.migrate && found.is_owner;
            self.lifecycle.lacks_indexes.set(found.missing_indexes.first().map(|_| may_build));
        });
        if joined.is_ok() && !self.settings.passive {
            joined = self.database.run(self.heartbeat(), Sending::USUAL).await.map(drop);
        }
        self.lifecycle.joined.set(joined.is_ok());
        self.lifecycle.joining.take();
        joined
    }

    async fn finish_upgrade(self: Rc<Self>) {
        match self.lifecycle.lacks_indexes.get() {
            None => {}
            Some(false) => self.signal(Signal::Warning(
                "the task table lacks indexes, so listings and the queue are slow; run `mcp-durable \
                 migrate`, or the output of `mcp-durable migrate --print-indexes`, as its owner"
                    .into(),
            )),
            Some(true) => {
                while let Err(error) = self.database.build_indexes(&self.runtime).await {
                    self.warn_unless_outage("build the task table's indexes", &error);
                    self.runtime.sleep(SWEEP_INTERVAL_MS).await;
                }
            }
        }
    }

    async fn keep_sweeping(self: Rc<Self>) {
        loop {
            self.runtime.sleep(SWEEP_INTERVAL_MS.min(self.settings.lease_ms)).await;
            if let Err(error) = Call::background(&self, Retry::Never).sweep().await {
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
