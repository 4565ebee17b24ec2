//! Wakes one waiter.

use std::cell::Cell;
use std::task::{Poll, Waker};

use futures::future::poll_fn;

/// A ring with nobody waiting is kept for the next wait, and several count as one.
#[derive(Default)]
pub struct Bell {
    rung: Cell<bool>,
    waiter: Cell<Option<Waker>>,
}

impl Bell {
    pub fn ring(&self) {
        self.rung.set(true);
        if let Some(waiter) = self.waiter.take() {
            waiter.wake();
        }
    }

    pub async fn wait(&self) {
        poll_fn(|context| {
            if self.rung.take() {
                return Poll::Ready(());
            }
            self.waiter.set(Some(context.waker().clone()));
            Poll::Pending
        })
        .await;
    }
}
