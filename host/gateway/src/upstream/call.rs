//! A request to the upstream, and what comes back.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;

use crate::wire::{Json, Object, Outcome, RpcError, message, protocol};
use mcp_durable::trace::TraceContext;

/// A request in the current revision's form, whichever the client and the upstream speak.
#[derive(Clone, Default)]
pub struct Request {
    /// `None` for the gateway's own requests.
    pub owner: Option<Arc<str>>,
    pub method: String,
    /// Without `_meta`.
    pub params: Object,
    /// Without the progress token and the trace context.
    pub meta: Object,
    pub trace: TraceContext,
    pub wants_progress: bool,
    /// Whether it belongs to a task, and so can wait for an upstream that is down.
    pub patient: bool,
}

impl Request {
    /// One of the gateway's own.
    pub fn own(method: &str, params: Object) -> Self {
        let meta = Object::new()
            .with(protocol::VERSION, protocol::CURRENT)
            .with(protocol::CLIENT_INFO, protocol::GATEWAY_INFO)
            .with(protocol::CAPABILITIES, super::handshake::CAPABILITIES);
        Self { method: method.into(), params, meta, ..Self::default() }
    }

    /// The tool's name, if this calls one.
    pub fn tool(&self) -> Option<std::borrow::Cow<'_, str>> {
        self.params.string("name").filter(|_| self.method == "tools/call")
    }

    /// What the client can do, short of tasks.
    pub fn capabilities(&self) -> Object {
        self.meta.object(protocol::CAPABILITIES).unwrap_or_default()
    }

    /// The message. Its id doubles as its progress token, so no two clients' tokens can clash.
    pub(super) fn message(&self, id: u64, older: bool) -> String {
        let id = Json::from(id);
        let mut meta = self.meta.clone();
        if older {
            use protocol::{CAPABILITIES, CLIENT_INFO, LOG_LEVEL, VERSION};
            for name in [VERSION, CAPABILITIES, CLIENT_INFO, LOG_LEVEL] {
                meta.remove(name);
            }
        }
        if self.wants_progress {
            meta.set("progressToken", id.clone());
        }
        meta.append(self.trace.to_json().and_then(|it| Json::raw(it).object()).unwrap_or_default());
        let params = self.params.clone();
        let params = if meta.is_empty() { params } else { params.with("_meta", meta) };
        message::request(&id, &self.method, &params)
    }
}

/// Something that happens to a request. The last three end it.
pub enum Event {
    /// The parameters of a progress notification.
    Progress(Object),
    /// The parameters of a log notification.
    Log(Object),
    /// A subscription has begun.
    Acknowledged,
    /// An older upstream asks something.
    Question(Box<Question>),
    Reply(Outcome),
    /// The upstream failed for this cause, and may have begun the work.
    Lost(String),
    /// The request did not reach the upstream, for this cause.
    Unsent(String),
}

impl Event {
    /// A response, with its result in the current revision's form.
    pub(super) fn reply(outcome: Result<Json, RpcError>, max_bytes: usize) -> Self {
        Self::Reply(outcome.and_then(|result| {
            if result.text().len() > max_bytes {
                return Err(too_large(max_bytes));
            }
            let malformed = || RpcError::internal("the upstream's result is not a JSON object");
            let mut result = result.object().ok_or_else(malformed)?;
            if !result.has("resultType") {
                result.set("resultType", protocol::COMPLETE);
            }
            Ok(result)
        }))
    }

    pub(super) fn is_last(&self) -> bool {
        matches!(self, Self::Reply(_) | Self::Lost(_) | Self::Unsent(_))
    }
}

pub(super) fn too_large(max_bytes: usize) -> RpcError {
    RpcError::internal(format!(
        "the result is over the limit of {max_bytes} bytes (max-result-bytes)"
    ))
}

/// A request in flight. Dropping it before its last event cancels it.
pub struct Call(pub(super) BoxStream<'static, Event>);

impl Call {
    /// A call that has only its last event left.
    pub(super) fn over(event: Event) -> Self {
        Self(futures_util::stream::iter([event]).boxed())
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Event {
        self.0.next().await.unwrap_or_else(|| Event::Lost("the upstream was stopped".into()))
    }

    /// Waits for the end, for a request of the gateway's own. The error is a cause for the log.
    pub(super) async fn result(mut self) -> Result<Object, String> {
        loop {
            match self.next().await {
                Event::Reply(outcome) => {
                    return outcome
                        .map_err(|error| format!("{error:.500}").escape_debug().to_string());
                }
                Event::Lost(cause) | Event::Unsent(cause) => return Err(cause),
                _ => {}
            }
        }
    }
}

/// An older upstream's own request. If it is dropped unanswered, the upstream is told so.
pub struct Question {
    /// Its method and parameters, as they stand in `inputRequests`.
    pub request: Json,
    id: Json,
    send: Option<Box<dyn FnOnce(String) + Send + Sync>>,
}

impl Question {
    /// A `ping` is answered at once, and is no question.
    pub(super) fn new(
        id: Json,
        method: &str,
        mut params: Object,
        send: impl FnOnce(String) + Send + Sync + 'static,
    ) -> Option<Box<Self>> {
        // These differ from run to run, which would hide that a question is the same.
        params.remove_meta("progressToken");
        params.remove_meta(protocol::RELATED_TASK);
        let request = Object::new().with("method", method).with("params", params).into();
        let mut question = Self { request, id, send: Some(Box::new(send)) };
        if method == "ping" {
            question.answer(Ok(Object::new()));
            return None;
        }
        Some(Box::new(question))
    }

    /// Only the first answer is sent.
    pub fn answer(&mut self, outcome: Outcome) {
        if let Some(send) = self.send.take() {
            send(message::response(Some(&self.id), outcome.as_ref()));
        }
    }

    pub fn refuse(&mut self, why: impl std::fmt::Display) {
        self.answer(Err(RpcError::internal(format!("mcp-durable refused the question: {why}"))));
    }
}

impl Drop for Question {
    fn drop(&mut self) {
        self.refuse("no call is waiting for its answer");
    }
}
