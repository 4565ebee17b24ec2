//! The messages that wait for a transport to write them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, future};
use tokio::sync::{mpsc, oneshot};

use crate::budget::Charged;
use crate::upstream::call::Mailbox;

/// The most that may wait for an upstream that is not reading.
const MAX_UNWRITTEN_BYTES: usize = 256 << 20;

pub struct Outgoing {
    pub text: Charged<String>,
    /// The id and mailbox of a request.
    pub request: Option<(u64, Arc<Mailbox>)>,
    /// To be dropped once no later message can overtake this one.
    pub receipt: Option<oneshot::Sender<()>>,
}

/// What a transport must write. A request counts as sent once it has been taken from here.
pub type Queue = BoxStream<'static, Outgoing>;

#[derive(Clone)]
pub struct Outbox {
    messages: mpsc::UnboundedSender<Outgoing>,
    unwritten: Arc<AtomicUsize>,
}

impl Outbox {
    pub fn new() -> (Self, Queue) {
        let (messages, mut receiver) = mpsc::unbounded_channel::<Outgoing>();
        let unwritten = Arc::new(AtomicUsize::new(0));
        let outbox = Self { messages, unwritten: unwritten.clone() };
        let queue =
            stream::poll_fn(move |context| receiver.poll_recv(context)).filter(move |next| {
                unwritten.fetch_sub(next.text.value.len(), Ordering::Relaxed);
                future::ready(
                    next.request.as_ref().is_none_or(|(_, mailbox)| mailbox.begin_sending()),
                )
            });
        (outbox, queue.boxed())
    }

    pub fn is_full(&self) -> bool {
        self.unwritten.load(Ordering::Relaxed) > MAX_UNWRITTEN_BYTES
    }

    pub fn push(&self, message: Outgoing) {
        self.unwritten.fetch_add(message.text.value.len(), Ordering::Relaxed);
        _ = self.messages.send(message);
    }

    /// Queues a notification or an answer.
    pub fn write(&self, text: String) {
        self.push(Outgoing { text: text.into(), request: None, receipt: None });
    }
}
