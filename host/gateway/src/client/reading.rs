//! A client's message, checked and put in the current revision's form.

use std::sync::Arc;

use http::{HeaderMap, HeaderName};
use serde::de::IgnoredAny;

use super::session::{Session, hide_tasks};
use crate::request::Request;
use crate::upstream;
use crate::wire::message::Malformed;
use crate::wire::protocol::{self, CAPABILITIES, CLIENT_INFO, CURRENT, LOG_LEVEL, VERSION};
use crate::wire::{Json, Message, Object, RpcError, headers, nests_deeper};
use mcp_durable::trace::TraceContext;

/// What a client's message must stay within.
#[derive(Clone, Copy)]
pub struct Limits {
    pub request_bytes: usize,
    pub json_depth: u32,
}

/// The official TypeScript SDK has the same limit.
const MAX_BATCH: usize = 100;

/// One line of standard input, or the body of one HTTP request.
pub enum Payload {
    One(Message),
    /// A JSON-RPC batch, which revision 2025-03-26 allows. A bad member harms no other.
    Batch(Vec<Result<Message, Malformed>>),
}

impl Limits {
    /// Like the official SDKs, this skips a byte order mark and replaces bytes that are not UTF-8.
    pub fn read(&self, bytes: Vec<u8>) -> Result<Payload, Malformed> {
        let mut text = String::from_utf8(bytes).unwrap_or_else(|error| {
            tracing::warn!("a client's message is not UTF-8, and its bad bytes were replaced");
            String::from_utf8_lossy(error.as_bytes()).into_owned()
        });
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        let text = Json::raw(text);
        let is_array = text.text().trim_start().starts_with('[');
        match is_array.then(|| text.decode::<Vec<IgnoredAny>>()).flatten().map(|it| it.len()) {
            None => self.message(&text).map(Payload::One),
            Some(1..=MAX_BATCH) => {
                let members = text.items().unwrap_or_default();
                Ok(Payload::Batch(members.iter().map(|it| self.message(it)).collect()))
            }
            Some(_) => {
                let problem = format!("a batch must have 1 to {MAX_BATCH} messages");
                Err(RpcError::invalid_request(problem).into())
            }
        }
    }

    /// Reads a message, within the limit on nesting.
    fn message(&self, text: &Json) -> Result<Message, Malformed> {
        let message = Message::read(text)?;
        let limit = self.json_depth;
        if !nests_deeper(text.text(), limit) {
            return Ok(message);
        }
        let problem = format!("the message nests deeper than {limit} levels (max-json-depth)");
        let error = RpcError::invalid_request(problem);
        match message {
            Message::Request { id, .. } => Err(Malformed { id: Some(id), error }),
            // The call that asked must not go on waiting for this answer.
            Message::Response { id, .. } => Ok(Message::Response { id, outcome: Err(error) }),
            Message::Notification { .. } => Err(error.into()),
        }
    }

    pub fn too_large(&self) -> RpcError {
        let limit = self.request_bytes;
        RpcError::invalid_request(format!(
            "the message is over the limit of {limit} bytes (max-request-bytes)"
        ))
    }
}

/// Whether a request is in the form of 2026-07-28 or later, and so needs no session.
pub fn is_sessionless(params: &Object) -> bool {
    params.object("_meta").is_some_and(|meta| meta.has(VERSION))
}

/// Drops a notification that means nothing to the gateway, and that it has no call to pass on to.
pub fn ignore_notification(method: &str) {
    if method != "notifications/initialized" {
        tracing::info!("dropped a client's notification {:?}", format!("{method:.100}"));
    }
}

/// A request, with what the edge needs to translate its response.
pub struct Received {
    pub request: Request,
    /// Only an older client has one.
    pub session: Option<Arc<Session>>,
}

impl Received {
    fn request(
        owner: Arc<str>,
        id: Json,
        method: String,
        mut params: Object,
    ) -> Result<Request, RpcError> {
        // A header or a mode goes by one of them, and the upstream might go by the other.
        if let Some(name) = ["name", "uri", "arguments"].into_iter().find(|it| params.count(it) > 1)
        {
            return Err(RpcError::invalid_params(format!("{name:?} is given twice")));
        }
        // The opt-in of 2025-11-25 would make the upstream run a task of its own.
        params.remove("task");
        let written = params.remove("_meta").unwrap_or(protocol::EMPTY);
        let mut meta =
            written.object().ok_or_else(|| RpcError::invalid_params("_meta must be an object"))?;
        let trace = TraceContext::extract(written.text());
        for name in ["traceparent", "tracestate", "baggage"] {
            meta.remove(name);
        }
        let progress_token = meta.remove("progressToken").as_ref().map(Json::detached);
        let call = upstream::Request {
            owner: Some(owner.clone()),
            method,
            params,
            meta,
            trace,
            wants_progress: progress_token.is_some(),
            ..upstream::Request::default()
        };
        Ok(Request {
            id,
            owner,
            call,
            has_tasks: false,
            takes_cache_hints: true,
            progress_token,
            log_level: None,
            asker: None,
            state_kind: None,
        })
    }

    /// A request that carries its own revision and capabilities.
    pub fn current(
        owner: Arc<str>,
        (id, method, params): (Json, String, Object),
        headers: Option<&HeaderMap>,
    ) -> Result<Self, RpcError> {
        let mut request = Self::request(owner, id, method, params)?;
        let meta = &mut request.call.meta;
        let missing = |name| {
            RpcError::invalid_params(format!(
                "params._meta needs {name:?}; before revision {CURRENT}, start a session with initialize"
            ))
        };
        let version = meta.string(VERSION).ok_or_else(|| missing(VERSION))?;
        headers.map(|given| headers::check(given, &headers::VERSION, &version)).transpose()?;
        if version != CURRENT {
            let data =
                Object::new().with("supported", protocol::revisions()).with("requested", &*version);
            let message = format!(
                "unsupported protocol version; use {CURRENT}, or initialize for an older one"
            );
            return Err(RpcError::new(RpcError::UNSUPPORTED_VERSION, message).with("data", data));
        }
        let mut capabilities = meta.object(CAPABILITIES).ok_or_else(|| missing(CAPABILITIES))?;
        if hide_tasks(&mut capabilities) {
            request.has_tasks = true;
            meta.set(CAPABILITIES, capabilities);
        }
        if let Some(level) = meta.get(LOG_LEVEL) {
            let unknown = || RpcError::invalid_params(format!("{LOG_LEVEL} is not a log level"));
            request.log_level = Some(protocol::severity(level).ok_or_else(unknown)?);
        }
        // An extension or a tool may mirror more than the gateway knows of, and the upstream checks it.
        let is_mirror = |name: &HeaderName| {
            name == headers::NAME && protocol::name_parameter(&request.call.method).is_none()
                || name.as_str().starts_with("mcp-param-")
        };
        let mirrors = headers.into_iter().flatten().filter(|(name, _)| is_mirror(name));
        request.call.headers = mirrors.map(|(name, value)| (name.clone(), value.clone())).collect();
        Ok(Self { request, session: None })
    }

    /// Moves a tool call's `Idempotency-Key` header into `_meta`, where a key that is there counts first.
    pub fn take_idempotency_key(&mut self, given: &HeaderMap) -> Result<(), RpcError> {
        let call = &mut self.request.call;
        if let Some(key) = given.get("idempotency-key").filter(|_| call.method == "tools/call")
            && !call.meta.has(protocol::IDEMPOTENCY_KEY)
        {
            let malformed =
                |_| RpcError::invalid_params("the Idempotency-Key header must be ASCII");
            call.meta.set(protocol::IDEMPOTENCY_KEY, key.to_str().map_err(malformed)?);
        }
        Ok(())
    }

    /// A request whose revision and capabilities were given to `initialize`.
    pub(super) fn older(
        owner: Arc<str>,
        (id, method, params): (Json, String, Object),
        session: Arc<Session>,
        level: usize,
    ) -> Result<Self, RpcError> {
        let mut request = Self::request(owner, id, method, params)?;
        let meta = &mut request.call.meta;
        meta.set(VERSION, CURRENT);
        meta.set(CAPABILITIES, session.capabilities.clone());
        meta.set(LOG_LEVEL, protocol::LEVELS[level]);
        if let Some(info) = &session.info {
            meta.set(CLIENT_INFO, info.clone());
        }
        request.log_level = Some(level);
        request.call.session = Some(session.number);
        request.takes_cache_hints = false;
        Ok(Self { request, session: Some(session) })
    }
}
