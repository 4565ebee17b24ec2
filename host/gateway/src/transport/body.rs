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

use crate::client;
use crate::request::Outlet;
use crate::wire::headers::{EVENT_STREAM, JSON};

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
    let mut head = reply.message();
    let Some(bulk) = bulk else { return response(status, JSON, head) };
    let tail = head.split_off(head.len() - "}}".len());
    let parts = [head.into(), Bytes::from_owner(bulk), tail.into()];
    let mut response = response(status, JSON, String::new());
    response
        .headers_mut()
        .insert(CONTENT_LENGTH, parts.iter().map(Bytes::len).sum::<usize>().into());
    response.map(|_| streamed(stream::iter(parts)))
}

fn streamed(frames: impl Stream<Item = Bytes> + Send + 'static) -> Body {
    Either::Right(StreamBody::new(frames.map(|frame| Ok(Frame::data(frame)))).boxed_unsync())
}

/// A message is always on one line.
fn event(message: &str) -> Bytes {
    ["event: message\ndata: ", message, "\n\n"].concat().into()
}

/// Work on a request. The connection itself polls it, so it ends when the client goes.
pub struct Answering {
    /// `None` once it has ended.
    work: Option<BoxFuture<'static, Option<client::Response>>>,
    messages: mpsc::Receiver<String>,
    response: Option<client::Response>,
}

pub enum Step {
    Message(String),
    Quiet,
    End(Option<client::Response>),
}

impl Answering {
    pub fn new<F>(work: impl FnOnce(Outlet) -> F) -> Self
    where
        F: Future<Output = Option<client::Response>> + Send + 'static,
    {
        let (outlet, messages) = Outlet::new(4);
        Self { work: Some(work(outlet).boxed()), messages, response: None }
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

    /// The rest as an event stream, after a first step.
    pub fn stream(self, first: Step) -> Response {
        let steps = stream::unfold((self, Some(first)), |(mut answering, first)| async move {
            let step = match first {
                Some(step) => step,
                None => answering.next().await,
            };
            let frame = match step {
                Step::Message(message) => event(&message),
                Step::End(Some(response)) => event(&response.message()),
                Step::Quiet => Bytes::from_static(b":\n\n"),
                Step::End(None) => return None,
            };
            Some((frame, (answering, None)))
        });
        let mut response = Response::new(streamed(steps));
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
        response
    }
}
