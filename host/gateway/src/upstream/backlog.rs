//! The events of one call that have arrived and not been read.
//!
//! Every waiting call has one, so it is far smaller than a channel. And when it is full it drops
//! the oldest notification rather than the newest, so the latest progress always arrives.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};
use std::task::{Context, Poll};

use futures_util::task::AtomicWaker;

use super::call::Event;

const CAPACITY: usize = 4096;

#[derive(Default)]
pub struct Backlog {
    events: Mutex<VecDeque<Event>>,
    reader: AtomicWaker,
}

impl Backlog {
    fn events(&self) -> MutexGuard<'_, VecDeque<Event>> {
        self.events.lock().expect("nothing panics while it holds the events")
    }

    pub fn push(&self, event: Event) {
        let mut events = self.events();
        if events.len() == CAPACITY {
            let oldest = events.iter().position(|it| !matches!(it, Event::Question(_)));
            events.remove(oldest.unwrap_or(0));
        }
        events.push_back(event);
        drop(events);
        self.reader.wake();
    }

    pub fn poll(&self, context: &Context) -> Poll<Event> {
        self.reader.register(context.waker());
        self.events().pop_front().map_or(Poll::Pending, Poll::Ready)
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use super::*;
    use crate::wire::Object;

    #[test]
    fn a_flood_is_bounded_and_keeps_its_latest_events() {
        let backlog = Backlog::default();
        for step in 1..=100_000_u64 {
            backlog.push(Event::Progress(Object::new().with("progress", step)));
        }
        let context = Context::from_waker(Waker::noop());
        let kept: Vec<_> = std::iter::from_fn(|| match backlog.poll(&context) {
            Poll::Ready(Event::Progress(params)) => Some(params.text()),
            _ => None,
        })
        .collect();
        assert_eq!((kept.len(), &*kept[CAPACITY - 1]), (CAPACITY, r#"{"progress":100000}"#));
    }
}
