//! Sending on one process or session of the upstream, whatever carries its messages.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use super::call::{Cause, Ending, Failure, Mailbox, Request};
use super::peer::{Outgoing, Peer};
use super::transport::endpoint::Endpoint;
use super::transport::streamable;
use crate::budget::Charged;
use crate::wire::{Object, message};

#[derive(Clone)]
pub struct Link {
    pub peer: Arc<Peer>,
    /// Set for Streamable HTTP, where each request has a response of its own.
    pub endpoint: Option<Arc<Endpoint>>,
}

/// A request that waits for its ending. Dropping it cancels the request.
pub struct Pending {
    pub id: u64,
    peer: Arc<Peer>,
    ending: oneshot::Receiver<Ending>,
    response: Option<BoxFuture<'static, ()>>,
    /// Whether the upstream must be sent a notification to cancel it.
    needs_notice: bool,
}

impl Link {
    /// What comes before the request's ending goes to the mailbox.
    pub fn send(&self, request: &Request, mailbox: &Arc<Mailbox>) -> Pending {
        let (peer, context) = (self.peer.clone(), &self.peer.context);
        let id = context.next_id();
        let opened = if peer.outbox.is_full() {
            Err(Cause::NotReading)
        } else {
            peer.open(id, request, mailbox)
        };
        let mut response = None;
        let ending = match opened {
            Ok(ending) => {
                let text = request.message(id, peer.is_older(), context.options.pass_owner);
                let text = Charged::new(text, request.charge.clone());
                match &self.endpoint {
                    Some(endpoint) => {
                        response =
                            Some(streamable::send(endpoint, id, request, text, mailbox.clone()));
                    }
                    None => {
                        let request = Some((id, mailbox.clone()));
                        peer.outbox.push(Outgoing { text, request, receipt: None });
                    }
                }
                ending
            }
            Err(cause) => {
                let (reply, ending) = oneshot::channel();
                _ = reply.send(Err(Failure::Unsent(cause)));
                ending
            }
        };
        // To a current upstream over HTTP, closing the response is the cancellation.
        let needs_notice = (self.endpoint.is_none() || peer.is_older())
            && !matches!(&*request.method, "initialize" | "server/discover" | "ping");
        Pending { id, peer, ending, response, needs_notice }
    }

    /// Sends a request of the gateway's own.
    pub fn send_own(&self, method: &str, params: Object) -> Pending {
        self.send(&Request::own(method, params), &Arc::default())
    }

    /// The result of a request of the gateway's own.
    pub async fn request(&self, method: &str, params: Object) -> Result<Object, Cause> {
        Failure::flatten(self.send_own(method, params).await)
    }

    /// Returns once later requests cannot overtake the notification.
    pub async fn notify(&self, method: &str, params: &Object) {
        let (receipt, delivered) = oneshot::channel();
        let text = message::notification(method, params).into();
        self.peer.outbox.push(Outgoing { text, request: None, receipt: Some(receipt) });
        // A pipe keeps the order by itself.
        if self.peer.context.is_http() {
            _ = delivered.await;
        }
    }
}

impl Future for Pending {
    type Output = Ending;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Ending> {
        if self.response.as_mut().is_some_and(|response| response.poll_unpin(context).is_ready()) {
            self.response = None;
        }
        let ending = std::task::ready!(self.ending.poll_unpin(context));
        Poll::Ready(ending.unwrap_or(Err(Failure::Lost(Cause::Stopped))))
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if !self.ending.is_terminated() && self.peer.abandon(self.id) && self.needs_notice {
            let params = Object::new().with("requestId", self.id);
            self.peer.outbox.write(message::notification("notifications/cancelled", &params));
        }
    }
}
