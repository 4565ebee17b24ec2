//! One process or HTTP session of the upstream, whatever carries its messages.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use tokio::sync::SetOnce;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::call::{Call, Event, Request};
use super::catalog::Catalog;
use super::changes::Changes;
use super::channel::Channel;
use super::http::Endpoint;
use crate::Options;
use crate::wire::{Object, message};

/// What all links to the upstream share.
pub struct Context {
    pub options: Options,
    pub catalog: Catalog,
    pub changes: Changes,
    /// Ends every link.
    pub stop: CancellationToken,
    /// The work that a stop waits for.
    pub tracker: TaskTracker,
}

impl Context {
    pub async fn stop(&self) {
        self.stop.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}

/// What a link's transport and its users both see.
pub struct Shared {
    pub context: Arc<Context>,
    /// Why no more requests should be sent. Those in flight may still finish.
    pub ended: SetOnce<String>,
    /// Set from the moment the upstream is taken for an older one.
    pub older: OnceLock<()>,
    /// Set once the upstream has introduced itself.
    pub introduced: SetOnce<()>,
    /// Cancelled when the link is dropped.
    pub dropped: CancellationToken,
    /// Whether it serves one call at a time, so that its changes concern nobody else.
    isolated: bool,
}

impl Shared {
    pub fn new(context: &Arc<Context>, isolated: bool) -> Arc<Self> {
        Arc::new(Self {
            context: context.clone(),
            ended: SetOnce::new(),
            older: OnceLock::new(),
            introduced: SetOnce::new(),
            dropped: context.stop.child_token(),
            isolated,
        })
    }

    pub fn end(&self, cause: impl Into<String>) {
        _ = self.ended.set(cause.into());
    }

    pub fn is_older(&self) -> bool {
        self.older.get().is_some()
    }

    pub fn max_result_bytes(&self) -> usize {
        self.context.options.max_result_bytes
    }

    /// The largest result, with room for its envelope.
    pub fn max_message_bytes(&self) -> usize {
        self.max_result_bytes().saturating_add(64 * 1024)
    }

    /// The cause when a message is too large, and nothing shows whose it is.
    pub fn flooded(&self) -> String {
        format!(
            "the upstream sent over {} bytes at once (max-result-bytes)",
            self.max_result_bytes()
        )
    }

    /// Publishes a notification of a change. One that belongs to a request becomes its event.
    pub fn notice(&self, method: &str, params: Object) -> Option<Event> {
        match method {
            "notifications/progress" => return Some(Event::Progress(params)),
            "notifications/message" => return Some(Event::Log(params)),
            "notifications/subscriptions/acknowledged" => return Some(Event::Acknowledged),
            _ if self.isolated => return None,
            "notifications/tools/list_changed" => self.context.catalog.expire(),
            _ => {}
        }
        self.context.changes.publish(method, params);
        None
    }
}

pub enum Transport {
    /// All calls share one stream: stdio, or HTTP+SSE.
    Channel(Arc<Channel>),
    /// Each call has its own response.
    Http(Arc<Endpoint>),
}

/// Dropping it stops the process, or ends the session.
pub struct Link {
    pub shared: Arc<Shared>,
    pub transport: Transport,
    next_id: AtomicU64,
    _alive: DropGuard,
}

impl Link {
    pub fn new(shared: Arc<Shared>, transport: Transport) -> Self {
        let _alive = shared.dropped.clone().drop_guard();
        Self { shared, transport, next_id: AtomicU64::new(1), _alive }
    }

    pub fn send(&self, request: &Request) -> Call {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        match &self.transport {
            Transport::Channel(channel) => channel.send(id, request),
            Transport::Http(endpoint) => endpoint.send(id, request),
        }
    }

    /// Makes a request of the gateway's own.
    pub async fn request(&self, method: &str, params: Object) -> Result<Object, String> {
        self.send(&Request::own(method, params)).result().await
    }

    /// Returns once later requests cannot overtake the notification.
    pub async fn notify(&self, method: &str) {
        let message = message::notification(method, &Object::new());
        match &self.transport {
            Transport::Channel(channel) => channel.write(message),
            Transport::Http(endpoint) => endpoint.deliver(message).await,
        }
    }
}

/// The notification that cancels a request.
pub fn cancellation(id: u64) -> String {
    message::notification("notifications/cancelled", &Object::new().with("requestId", id))
}
