//! Keeps LISTEN up, and proves it with notifications that the node sends to itself.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::Node;
use super::hint::Hint;
use crate::bindings::calls::Signal;
use crate::database::Backoff;
use crate::runtime::Bell;

const CONNECT_MS: u64 = 5000;
const PROBE_MS: u64 = 2000;

/// The longest pause after an error, and after LISTEN that gives neither errors nor notifications,
/// as behind a transaction pooler.
const RETRY_MS: u64 = 5000;
const RETRY_UNHEARD_MS: u64 = 30_000;

#[derive(Default)]
pub struct Listener {
    /// The host's latest report on the present connection.
    state: RefCell<Option<Result<(), String>>>,
    returned: Cell<bool>,
    hearing: Cell<Option<bool>>,
    news: Bell,
    pub(super) retry: Bell,
}

impl Listener {
    pub fn report(&self, state: Result<(), String>) {
        self.state.replace(Some(state));
        self.news.ring();
    }

    pub(super) fn probe_returned(&self) {
        self.returned.set(true);
        self.news.ring();
    }

    pub(super) fn is_hearing(&self) -> bool {
        self.hearing.get() == Some(true)
    }

    fn failure(&self) -> Option<String> {
        self.state.borrow().clone()?.err()
    }

    /// Waits for a condition, or for the connection to fail.
    async fn until(&self, condition: impl Fn() -> bool) {
        while !condition() && self.failure().is_none() {
            self.news.wait().await;
        }
    }
}

impl Node {
    pub(super) async fn keep_listening(self: Rc<Self>) {
        let listener = &self.listener;
        let mut backoff = Backoff::default();
        loop {
            listener.state.take();
            self.platform.listen(&self.settings.channel);
            let reported = listener.until(|| listener.state.borrow().is_some());
            self.runtime.timeout(CONNECT_MS, reported).await;

            while self.probe().await {
                backoff = Backoff::default();
                self.set_hearing(true);
                self.runtime.timeout(PROBE_MS, listener.until(|| false)).await;
            }

            let failure = listener.failure();
            // A host that never reports cannot listen, and knows it.
            if listener.hearing.get() != Some(false) && listener.state.borrow().is_some() {
                let cause = failure.as_deref().unwrap_or("a test notification did not come back");
                self.signal(Signal::Warning(format!("LISTEN is down, polling instead: {cause}")));
            }
            self.set_hearing(false);
            let longest = if failure.is_some() { RETRY_MS } else { RETRY_UNHEARD_MS };
            let pause = (backoff.next_ms(longest) * 10).min(longest);
            self.runtime.timeout(pause, listener.retry.wait()).await;
        }
    }

    async fn probe(&self) -> bool {
        let listener = &self.listener;
        listener.returned.set(false);
        if *listener.state.borrow() != Some(Ok(())) || self.notify([Hint::Probe]).await.is_err() {
            return false;
        }
        self.runtime.timeout(PROBE_MS, listener.until(|| listener.returned.get())).await;
        listener.returned.get() && listener.failure().is_none()
    }

    fn set_hearing(&self, hearing: bool) {
        if self.listener.hearing.replace(Some(hearing)) != Some(hearing) {
            self.signal(Signal::Hearing(hearing));
            // Either way, notifications have been missed.
            self.reconcile_soon();
        }
    }
}
