//! What a call shares with the process or session that runs it: its unread events, and whether it
//! has been sent.
//!
//! Every waiting call has one, so it is far smaller than a channel. When it is full it drops the
//! oldest notification rather than the newest, so the latest progress always arrives.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::task::{Context, Poll};

use futures_util::task::AtomicWaker;

use super::event::Event;
use super::stored_arguments::StoredArguments;

const CAPACITY: usize = 4096;

const UNSENT: u8 = 0;
const SENT: u8 = 1;
const WITHDRAWN: u8 = 2;

#[derive(Default)]
pub struct Mailbox {
    events: Mutex<VecDeque<Event>>,
    reader: AtomicWaker,
    delivery: AtomicU8,
    overflowed: AtomicBool,
    /// Whether a task of the upstream should go on after the call is dropped.
    pub detached: AtomicBool,
    /// Set once the request's large arguments need not be kept for another try.
    pub stored_arguments: OnceLock<StoredArguments>,
}

impl Mailbox {
    fn events(&self) -> MutexGuard<'_, VecDeque<Event>> {
        self.events.lock().expect("nothing panics while it holds the events")
    }

    pub fn push(&self, event: Event) {
        let mut events = self.events();
        let mut dropped = None;
        if events.len() >= CAPACITY {
            let is_expendable = |it: &Event| !matches!(it, Event::Question(_) | Event::Task(_));
            let oldest = events.iter().position(is_expendable);
            dropped = events.remove(oldest.unwrap_or(0));
        }
        events.push_back(event);
        drop(events);
        if dropped.is_some() && !self.overflowed.swap(true, Ordering::Relaxed) {
            tracing::warn!("a call has {CAPACITY} unread notifications, so its oldest are dropped");
        }
        self.reader.wake();
    }

    pub fn pop(&self) -> Option<Event> {
        self.events().pop_front()
    }

    pub fn poll(&self, context: &Context) -> Poll<Event> {
        self.reader.register(context.waker());
        self.pop().map_or(Poll::Pending, Poll::Ready)
    }

    /// Moves on from `UNSENT`, and says whether the state is now `next`.
    fn settle(&self, next: u8) -> bool {
        let before =
            self.delivery.compare_exchange(UNSENT, next, Ordering::AcqRel, Ordering::Acquire);
        before.is_ok() || before == Err(next)
    }

    /// Called just before the request is written. It must not be if this gives false.
    pub fn begin_sending(&self) -> bool {
        self.settle(SENT)
    }

    /// Whether the request was never written. If so, it now never will be.
    pub fn withdraw(&self) -> bool {
        self.settle(WITHDRAWN)
    }

    /// The last try did not start the work, and another will follow.
    pub fn mark_unsent(&self) {
        self.delivery.store(UNSENT, Ordering::Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Object;

    #[test]
    fn a_flood_is_bounded_and_keeps_its_latest_events() {
        let mailbox = Mailbox::default();
        for step in 1..=100_000_u64 {
            mailbox.push(Event::Progress(Object::new().with("progress", step)));
        }
        let kept: Vec<_> = std::iter::from_fn(|| match mailbox.pop() {
            Some(Event::Progress(params)) => Some(params.text()),
            _ => None,
        })
        .collect();
        assert_eq!((kept.len(), &*kept[CAPACITY - 1]), (CAPACITY, r#"{"progress":100000}"#));
    }

    #[test]
    fn a_request_is_either_sent_or_withdrawn() {
        let (sent, withdrawn) = (Mailbox::default(), Mailbox::default());
        assert!(sent.begin_sending() && !sent.withdraw() && sent.begin_sending());
        assert!(withdrawn.withdraw() && !withdrawn.begin_sending() && withdrawn.withdraw());
    }
}
