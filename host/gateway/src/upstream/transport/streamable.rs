//! One request on Streamable HTTP, of any revision, and the response that carries its events.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, StatusCode};
use reqwest::{RequestBuilder, Response};
use tokio::time::{Instant, sleep};

use super::endpoint::{Endpoint, NoStream};
use super::events::{End, Events, Position};
use crate::budget::{Account, Charged, UNPACED};
use crate::upstream::call::{Cause, Ending, Failure, Mailbox, Rejection, Request};
use crate::upstream::peer::inbox;
use crate::upstream::peer::incoming::{self, Incoming};
use crate::wire::headers::{self, EVENT_STREAM};
use crate::wire::{RpcError, protocol};

const MIN_RETRY: Duration = Duration::from_millis(250);

/// Posts a request and reads its response. By the time that this ends, so has the request.
pub fn send(
    endpoint: &Arc<Endpoint>,
    id: u64,
    request: &Request,
    message: Charged<String>,
    mailbox: Arc<Mailbox>,
) -> BoxFuture<'static, ()> {
    let mut post = endpoint.post_request(message, request.owner.as_deref());
    if !endpoint.peer.is_older() {
        post = post.headers(mirrored_headers(endpoint, request));
    }
    let posted = Posted { endpoint: endpoint.clone(), id, owner: request.owner.clone() };
    async move {
        if mailbox.begin_sending()
            && let Some(ending) = posted.run(post).await
        {
            posted.endpoint.peer.finish(id, ending);
        }
    }
    .boxed()
}

/// The headers of the current revision that repeat parts of the body.
fn mirrored_headers(endpoint: &Endpoint, request: &Request) -> HeaderMap {
    // A client's header must not replace one that the operator has set.
    let passed =
        request.headers.iter().filter(|(name, _)| !endpoint.http.headers.contains_key(name));
    let mut all: HeaderMap = passed.cloned().collect();
    all.insert(headers::VERSION, HeaderValue::from_static(protocol::CURRENT));
    all.insert(headers::METHOD, headers::encode(&request.method));
    let name = match protocol::name_parameter(&request.method) {
        Some(parameter) => request.params.string(parameter),
        None if all.contains_key(headers::NAME) => None,
        // An extension's method, from a client that has no headers to give.
        None => request.params.string("name").or_else(|| request.params.string("uri")),
    };
    all.extend(name.map(|name| (headers::NAME, headers::encode(&name))));
    let tool = request.tool().and_then(|name| endpoint.peer.context.catalog.find(&name));
    for argument in tool.iter().flat_map(|tool| &tool.mirrored) {
        argument.header(&request.params).map(|(name, value)| all.insert(name, value));
    }
    all
}

struct Posted {
    endpoint: Arc<Endpoint>,
    id: u64,
    owner: Option<Arc<str>>,
}

impl Posted {
    /// The request's ending, unless the inbox has already given it one.
    async fn run(&self, post: RequestBuilder) -> Option<Ending> {
        let (endpoint, peer) = (&self.endpoint, &self.endpoint.peer);
        let response = match endpoint.send(post, self.owner.is_some()).await {
            Ok(response) => response,
            Err(failure) => return Some(Err(failure)),
        };
        if endpoint.is_redirected(&response) {
            return Some(Err(Failure::Unsent(endpoint.http.refusal(response.status()))));
        }
        let is_success = response.status().is_success();
        // Only `initialize` begins a session, and it is sent before the revision is known.
        if is_success && peer.is_older() && endpoint.revision.get().is_none() {
            response.headers().get(headers::SESSION).map(|it| endpoint.session.set(it.clone()));
        }
        if !is_success || !headers::has_type(response.headers(), EVENT_STREAM) {
            return Some(self.read_whole(response).await);
        }
        let account = self.account();
        let mut events = Events::new(response, peer.context.max_message_bytes());
        loop {
            match events.next_in_turn("message", &account).await {
                Ok(message) => inbox::receive(peer, message, Some(self.id)),
                Err(End::TooLarge) => return Some(self.too_large()),
                Err(End::Closed) => match Box::pin(self.resume(events.position)).await {
                    Some(resumed) => events = resumed,
                    None => return Some(Err(Failure::Lost(Cause::NoReply))),
                },
            }
            if !peer.is_open(self.id) {
                events.finish();
                return None;
            }
        }
    }

    fn account(&self) -> Account {
        self.endpoint.peer.context.budget.account(&self.owner.clone().unwrap_or_default())
    }

    fn too_large(&self) -> Ending {
        Ok(Err(RpcError::internal(inbox::too_large(&self.endpoint.peer))))
    }

    /// A response that is not a stream.
    async fn read_whole(&self, mut response: Response) -> Ending {
        let (http, peer) = (&self.endpoint.http, &self.endpoint.peer);
        let (status, busy) = (response.status(), http.busy(&response));
        let limit = peer.context.max_message_bytes();
        let (length, mut turn) = (response.content_length(), None);
        let mut body = Vec::with_capacity(limit.min(length.unwrap_or(0) as usize));
        while let Some(chunk) =
            response.chunk().await.map_err(|it| Failure::Lost(http.failure(it).into_cause()))?
        {
            if body.len() + chunk.len() > limit {
                return self.too_large();
            }
            body.extend_from_slice(&chunk);
            if body.len() > UNPACED && turn.is_none() {
                let most = length.map_or(limit, |length| length as usize);
                turn = Some(self.account().turn_to_read(most).await);
            }
        }

        let mut reply = None;
        if !body.trim_ascii().is_empty() {
            incoming::read(incoming::decode(body), |incoming| match incoming {
                Incoming::Response { id, outcome }
                    if reply.as_ref().is_none_or(|(is_ours, _)| !is_ours) =>
                {
                    reply = Some((id == Some(self.id), inbox::reply(peer, outcome)));
                }
                // An error page says nothing that its status does not.
                Incoming::Text(_) if !status.is_success() => {}
                other => inbox::deliver(peer, other, Some(self.id)),
            });
        }
        peer.heard.fetch_add(u64::from(reply.is_some()), Ordering::Relaxed);
        match (reply, busy) {
            (_, Some(busy @ Failure::Busy { retry_after: Some(_), .. }))
            | (None | Some((false, _)), Some(busy)) => Err(busy),
            // Nothing else can be in this response, whatever id the upstream has put on it.
            (Some((_, outcome)), _) if status.is_success() => Ok(outcome),
            (Some((true, outcome)), _) if outcome.is_ok() || status.is_server_error() => {
                Ok(outcome)
            }
            _ if status.is_success() => {
                // The TypeScript SDK takes the reply from the session's own stream after a 202.
                if status == StatusCode::ACCEPTED
                    && self.endpoint.is_listening.load(Ordering::Relaxed)
                {
                    sleep(peer.context.options.start_timeout).await;
                }
                Err(Failure::Lost(Cause::NoReply))
            }
            _ if status.is_server_error() => Err(Failure::Lost(http.refusal(status))),
            (reply, _) => {
                let is_reply = reply.as_ref().is_some_and(|(is_ours, _)| *is_ours);
                // The status of a denial says more than its body, since it comes with the cure.
                let is_denial = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
                let error =
                    reply.and_then(|(_, outcome)| outcome.err()).filter(|_| is_reply || !is_denial);
                let cause = http.refusal(status);
                Err(Failure::Rejected(Box::new(Rejection { status, cause, error, is_reply })))
            }
        }
    }

    /// An older upstream may close a stream early, and expects to be asked for the rest.
    async fn resume(&self, position: Position) -> Option<Events> {
        let peer = &self.endpoint.peer;
        if position.last_id.is_none() || !peer.is_older() {
            return None;
        }
        sleep(position.retry).await;
        let began = Instant::now();
        loop {
            match self.endpoint.open_stream(&position, self.owner.as_deref()).await {
                Ok(events) => return Some(events),
                Err(NoStream::ForNow(asked))
                    if began.elapsed() < peer.context.options.start_timeout =>
                {
                    sleep(asked.unwrap_or_default().max(position.retry).max(MIN_RETRY)).await;
                }
                Err(_) => return None,
            }
        }
    }
}
