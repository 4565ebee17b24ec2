//! HTTP responses: plain JSON unless there is something to stream.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::Frame;
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use crate::budget::{Account, Charged};
use crate::client;
use crate::request::Outlet;
use crate::wire::headers::{EVENT_STREAM, JSON};
use crate::wire::{Json, RpcError, message};

/// A response that is silent this long becomes a stream of comments, so that no proxy gives up.
const QUIET: Duration = Duration::from_secs(15);

const BULK: usize = 256 * 1024;

pub type Body = Either<Full<Bytes>, UnsyncBoxBody<Bytes, Infallible>>;
pub type Response = http::Response<Body>;

pub fn whole(bytes: Bytes) -> Body {
    Either::Left(Full::new(bytes))
}

pub fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(whole(Bytes::new()));
    *response.status_mut() = status;
    response
}

pub fn response(status: StatusCode, content_type: &'static str, text: String) -> Response {
    let mut response = empty(status).map(|_| whole(text.into()));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// A response as a JSON body. A large last member, such as a task's result, is not copied.
pub fn json(status: StatusCode, mut reply: client::Response) -> Response {
    let bulk = reply.outcome.as_mut().ok().and_then(|result| result.hollow_last(BULK));
    let charge = reply.charge.take();
    let mut head = reply.message();
    let Some(bulk) = bulk else { return charged_json(status, Charged::new(head, charge)) };
    let tail = head.split_off(head.len() - "}}".len());
    let parts = [head.into(), Bytes::from_owner(Charged::new(bulk, charge)), tail.into()];
    let mut response = response(status, JSON, String::new());
    response
        .headers_mut()
        .insert(CONTENT_LENGTH, parts.iter().map(Bytes::len).sum::<usize>().into());
    response.map(|_| streamed(stream::iter(parts)))
}

fn charged_json(status: StatusCode, text: impl AsRef<[u8]> + Send + 'static) -> Response {
    response(status, JSON, String::new()).map(|_| whole(Bytes::from_owner(text)))
}

pub fn streamed(frames: impl Stream<Item = Bytes> + Send + 'static) -> Body {
    Either::Right(StreamBody::new(frames.map(|frame| Ok(Frame::data(frame)))).boxed_unsync())
}

/// A message is always on one line.
fn event(mut message: Charged<String>) -> Bytes {
    const HEAD: &str = "event: message\ndata: ";
    message.value.reserve_exact(HEAD.len() + 2);
    message.value.insert_str(0, HEAD);
    message.value.push_str("\n\n");
    Bytes::from_owner(message)
}

/// Work on a request. The connection itself polls it, so it ends when the client goes, unless it
/// [`outlasts_client`](Self::outlasts_client).
pub struct Answering {
    id: Json,
    /// `None` once it has ended.
    work: Option<BoxFuture<'static, Option<client::Response>>>,
    messages: mpsc::Receiver<Charged<String>>,
    response: Option<client::Response>,
    /// Where unfinished work goes when this is dropped.
    heir: Option<TaskTracker>,
}

pub enum Step {
    Message(Charged<String>),
    Quiet,
    End(Option<client::Response>),
}

impl Answering {
    pub fn new<F>(id: Json, account: Account, work: impl FnOnce(Outlet) -> F) -> Self
    where
        F: Future<Output = Option<client::Response>> + Send + 'static,
    {
        let (outlet, messages) = Outlet::new(4);
        Self {
            id,
            work: Some(work(outlet.charged_to(account)).boxed()),
            messages,
            response: None,
            heir: None,
        }
    }

    /// A request that is refused before any work.
    pub fn refused(id: Json, error: RpcError) -> Self {
        let response = Some(client::Response::error(id.clone(), error));
        Self { id, work: None, messages: mpsc::channel(1).1, response, heir: None }
    }

    /// Before 2026-07-28 a lost connection does not cancel a call, and a tool must not be stopped
    /// halfway by a proxy's timeout. The work goes on until it ends, or needs an answer.
    pub fn outlasts_client(mut self, tracker: &TaskTracker) -> Self {
        self.heir = Some(tracker.clone());
        self
    }

    pub async fn next(&mut self) -> Step {
        if let Some(work) = &mut self.work {
            self.response = tokio::select! {
                biased;
                response = work => response,
                Some(message) = self.messages.recv() => return Step::Message(message),
                () = tokio::time::sleep(QUIET) => return Step::Quiet,
            };
            self.work = None;
        }
        self.messages.try_recv().map_or_else(|_| Step::End(self.response.take()), Step::Message)
    }

    /// The response, for a client that reads no stream. It misses the notifications. A question could
    /// never be answered, so it ends the call.
    pub async fn response_alone(mut self, mut step: Step) -> Option<client::Response> {
        loop {
            match step {
                Step::End(response) => return response,
                Step::Message(message) if message::is_request(&message.value) => break,
                Step::Message(_) | Step::Quiet => step = self.next().await,
            }
        }
        self.work = None;
        let problem = "the server asked a question, which needs Accept: text/event-stream";
        Some(client::Response::error(self.id.clone(), RpcError::invalid_request(problem)))
    }

    /// The rest as events, after a first step.
    pub fn events(self, first: Step) -> impl Stream<Item = Bytes> + Send {
        stream::unfold((self, Some(first)), |(mut answering, first)| async move {
            let step = match first {
                Some(step) => step,
                None => answering.next().await,
            };
            let frame = match step {
                Step::Message(message) => {
                    // Once it has asked, the call may be waiting for an answer from this client.
                    answering.heir.take_if(|_| message::is_request(&message.value));
                    event(message)
                }
                Step::End(Some(response)) => event(response.charged_message()),
                Step::Quiet => Bytes::from_static(b":\n\n"),
                Step::End(None) => return None,
            };
            Some((frame, (answering, None)))
        })
    }
}

impl Drop for Answering {
    fn drop(&mut self) {
        let Some((tracker, work)) = self.heir.take().zip(self.work.take()) else { return };
        let messages = std::mem::replace(&mut self.messages, mpsc::channel(1).1);
        let (id, work) = (self.id.clone(), Some(work));
        let orphan = Self { id, work, messages, response: None, heir: None };
        tracker.spawn(orphan.response_alone(Step::Quiet));
    }
}

pub fn event_stream(events: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let mut response = Response::new(streamed(events));
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}
