//! A request in flight, as its caller holds it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;

use super::cause::Cause;
use super::event::{Ending, Event};
use super::mailbox::Mailbox;
use super::stored_arguments::StoredArguments;

/// A request in flight. Dropping it before its last event cancels it.
pub struct Call {
    /// Sends the request and waits for its end. It runs only while the call is polled.
    exchange: Option<BoxFuture<'static, Ending>>,
    mailbox: Arc<Mailbox>,
    /// Kept back until the events before it have been read.
    last: Option<Event>,
}

impl Call {
    pub(in crate::upstream) fn new(
        mailbox: Arc<Mailbox>,
        exchange: BoxFuture<'static, Ending>,
    ) -> Self {
        Self { exchange: Some(exchange), mailbox, last: None }
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Event {
        std::future::poll_fn(|context| self.poll(context)).await
    }

    fn poll(&mut self, context: &mut Context) -> Poll<Event> {
        if let Some(exchange) = &mut self.exchange {
            if let Poll::Ready(event) = self.mailbox.poll(context) {
                return Poll::Ready(event);
            }
            self.last = Some(ready!(exchange.as_mut().poll(context)).into());
            self.exchange = None;
        }
        let event = self.mailbox.pop().or_else(|| self.last.take());
        Poll::Ready(event.unwrap_or(Event::Lost(Cause::Stopped)))
    }

    /// Ends the call if it has not been sent, and says whether it did. Its last event is then
    /// [`Event::Unsent`]. A call that has been sent goes on.
    pub fn withdraw(&mut self) -> bool {
        let withdrawn = self.mailbox.withdraw();
        if withdrawn {
            (self.exchange, self.last) = (None, Some(Event::Unsent(Cause::Stopped)));
        }
        withdrawn
    }

    /// Lets the call drop its large arguments once they are sent. Another try reads them back.
    pub fn drop_arguments(&self, stored: StoredArguments) {
        _ = self.mailbox.stored_arguments.set(stored);
    }

    /// From now on, dropping the call leaves a task of the upstream running, for
    /// [`follow`](crate::upstream::Supervisor::follow).
    pub fn detach(&self) {
        self.mailbox.detached.store(true, Ordering::Relaxed);
    }
}
