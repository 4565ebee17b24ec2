//! Calls that share one stream of messages: stdio, or HTTP+SSE.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tokio::sync::mpsc;

use super::call::{Call, Event, Question, Request, too_large};
use super::link::{Shared, cancellation};
use super::outstanding::{Doubt, Outstanding};
use crate::wire::message::Malformed;
use crate::wire::{Json, Message, Object, RpcError, protocol};

/// The most that may wait for an upstream that is not reading.
const MAX_UNWRITTEN_BYTES: usize = 256 << 20;

pub struct Channel {
    pub shared: Arc<Shared>,
    /// `None` once the stream has closed.
    calls: Mutex<Option<Outstanding>>,
    outgoing: mpsc::UnboundedSender<String>,
    unwritten: Arc<AtomicUsize>,
}

/// The messages that a channel's transport must write.
pub type Outgoing = BoxStream<'static, String>;

/// Cancels its request, if that is still outstanding.
struct Interest(Arc<Channel>, u64);

impl Drop for Interest {
    fn drop(&mut self) {
        if self.0.calls().as_mut().is_some_and(|calls| calls.cancel(self.1)) {
            self.0.write(cancellation(self.1));
        }
    }
}

impl Channel {
    pub fn new(shared: Arc<Shared>) -> (Arc<Self>, Outgoing) {
        let (outgoing, mut messages) = mpsc::unbounded_channel::<String>();
        let unwritten = Arc::new(AtomicUsize::new(0));
        let calls = Mutex::new(Some(Outstanding::default()));
        let channel = Self { shared, calls, outgoing, unwritten: unwritten.clone() };
        let messages = stream::poll_fn(move |context| messages.poll_recv(context))
            .inspect(move |message| _ = unwritten.fetch_sub(message.len(), Ordering::Relaxed));
        (Arc::new(channel), messages.boxed())
    }

    fn calls(&self) -> MutexGuard<'_, Option<Outstanding>> {
        self.calls.lock().expect("nothing panics while it holds the calls")
    }

    pub fn write(&self, message: String) {
        self.unwritten.fetch_add(message.len(), Ordering::Relaxed);
        _ = self.outgoing.send(message);
    }

    pub fn send(self: &Arc<Self>, id: u64, request: &Request) -> Call {
        let unsent = |cause: &str| Call::over(Event::Unsent(cause.into()));
        if self.unwritten.load(Ordering::Relaxed) > MAX_UNWRITTEN_BYTES {
            return unsent("the upstream is not reading its input");
        }
        let Some(events) = self.calls().as_mut().map(|calls| calls.open(id, request)) else {
            return unsent(self.shared.ended.get().map_or("the upstream was stopped", |it| it));
        };
        self.write(request.message(id, self.shared.is_older()));
        let interest = Interest(self.clone(), id);
        let events = stream::poll_fn(move |context| {
            let _ = &interest;
            events.poll(context).map(Some)
        });
        Call(events.boxed())
    }

    /// Takes one message from the upstream. It fails only if that is not JSON.
    pub fn receive(self: &Arc<Self>, message: &Json) -> Result<(), RpcError> {
        match Message::read(message) {
            Ok(Message::Response { id, outcome }) => {
                self.finish(&id, Event::reply(outcome, self.shared.max_result_bytes()));
            }
            Ok(Message::Notification { method, params }) => self.notified(&method, params),
            Ok(Message::Request { id, method, params }) => self.asked(id, &method, params),
            Err(Malformed { error, .. }) if error.code() == RpcError::PARSE => return Err(error),
            Err(Malformed { id, error }) => {
                let problem = format!("the upstream sent a malformed message: {error}");
                tracing::warn!("{problem}");
                id.inspect(|id| self.finish(id, Event::Reply(Err(RpcError::internal(problem)))));
            }
        }
        Ok(())
    }

    /// Fails the call whose response was too large to read.
    pub fn skipped(&self, id: &Json) {
        self.finish(id, Event::Reply(Err(too_large(self.shared.max_result_bytes()))));
    }

    /// Loses every outstanding call.
    pub fn close(&self, cause: &str) {
        self.shared.end(cause);
        let calls = self.calls().take();
        calls.into_iter().for_each(|calls| calls.lose(cause));
    }

    fn finish(&self, id: &Json, event: Event) {
        if let (Some(id), Some(calls)) = (id.decode(), self.calls().as_mut()) {
            calls.finish(id, event);
        }
    }

    fn notified(&self, method: &str, params: Object) {
        let subscription = || params.object("_meta")?.remove(protocol::SUBSCRIPTION_ID);
        let named = params.get("progressToken").cloned().or_else(subscription);
        let Some(event) = self.shared.notice(method, params) else { return };
        let calls = self.calls();
        let Some(calls) = calls.as_ref() else { return };
        let id = match event {
            Event::Log(_) => calls.only().ok(),
            _ => named.and_then(|id| id.decode()),
        };
        id.inspect(|id| calls.tell(*id, event));
    }

    fn asked(self: &Arc<Self>, id: Json, method: &str, params: Object) {
        let channel = self.clone();
        let send = move |answer| channel.write(answer);
        let Some(mut question) = Question::new(id, method, params, send) else { return };
        let calls = self.calls();
        let Some(calls) = calls.as_ref() else { return };
        let why = match calls.only() {
            Ok(id) => return calls.tell(id, Event::Question(question)),
            Err(Doubt::NoCall) => return,
            Err(Doubt::Several) => {
                "several calls are outstanding, so it could be any one's; run mcp-durable with --isolate"
            }
            Err(Doubt::Cancelled) => {
                // Most servers never answer a cancelled call, so only a new one is free of doubt.
                self.shared.end("the upstream may still be running a cancelled call");
                "it could be a cancelled call's; try again, or run mcp-durable with --isolate"
            }
        };
        tracing::warn!("refused the upstream's question: {why}");
        question.refuse(why);
    }
}
