//! Keeps callers together: they are answered at once, and their next calls go in one batch.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use tokio::sync::{SetOnce, mpsc, oneshot};
use tokio::task::yield_now;

use super::link::{Command, Reply};
use crate::{Result, StopReason};

/// The most calls in one step, so that rows and heartbeats get their turn.
pub(super) const MAX_CALLS: usize = 1024;

/// The most times that the driver yields for one step's calls.
const MAX_YIELDS: usize = 4;

/// With fewer replies, rousing other threads costs less than waiting for this one.
const MANY: usize = 4;

/// A step's replies and stops, which are sent when it is dropped.
#[derive(Default)]
pub(super) struct Delivery {
    pub replies: Vec<(oneshot::Sender<Result<Reply>>, Result<Reply>)>,
    pub stops: Vec<(Arc<SetOnce<StopReason>>, StopReason)>,
}

impl Delivery {
    /// Inside a task, Tokio may rouse an idle thread for each task that is woken, which costs more
    /// than most callers' work. Between tasks it does so once for all, and that is when it drops a
    /// yielding task's waker. So many replies travel as such a waker.
    pub fn send(self) {
        if self.replies.len() >= MANY {
            let waker = Waker::from(Arc::new(self));
            let _ = pin!(yield_now()).poll(&mut Context::from_waker(&waker));
        }
    }
}

impl Wake for Delivery {
    fn wake(self: Arc<Self>) {}
}

impl Drop for Delivery {
    fn drop(&mut self) {
        for (caller, reply) in self.replies.drain(..) {
            let _ = caller.send(reply);
        }
        // Last, or work that is raced against its stop would never see its final write succeed.
        for (stop, reason) in self.stops.drain(..) {
            let _ = stop.set(reason);
        }
    }
}

/// Lets the callers just answered run. The first yield sends their replies.
pub(super) async fn turn() {
    yield_now().await;
    yield_now().await;
}

/// Takes more requests while they keep coming, until each `answered` caller has sent one. Otherwise
/// the first would go alone.
pub(super) async fn gather(
    requests: &mut mpsc::UnboundedReceiver<Command>,
    received: &mut Vec<Command>,
    answered: usize,
) {
    for _ in 0..MAX_YIELDS {
        let before = received.len();
        if before >= answered.min(MAX_CALLS) {
            return;
        }
        yield_now().await;
        received.extend(std::iter::from_fn(|| requests.try_recv().ok()).take(MAX_CALLS - before));
        if received.len() == before {
            return;
        }
    }
}
