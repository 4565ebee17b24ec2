//! A client's request, checked and put in the current revision's form.

use std::sync::Arc;

use http::HeaderMap;

use super::{Presences, Session};
use crate::upstream;
use crate::wire::protocol::{self, CAPABILITIES, CLIENT_INFO, CURRENT, LOG_LEVEL, VERSION};
use crate::wire::{Json, Object, RpcError, headers};
use mcp_durable::trace::TraceContext;

pub struct Request {
    pub id: Json,
    pub owner: Arc<str>,
    /// What an upstream would be sent.
    pub call: upstream::Request,
    /// Whether the client declares the tasks extension.
    pub has_tasks: bool,
    pub progress_token: Option<Json>,
    /// The least severity of log line that the client wants.
    pub log_level: Option<usize>,
    /// Only an older client has one.
    pub session: Option<Arc<Session>>,
}

impl Request {
    fn new(
        owner: Arc<str>,
        id: Json,
        method: String,
        mut params: Object,
    ) -> Result<Self, RpcError> {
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
        let progress_token = meta.remove("progressToken");
        let call = upstream::Request {
            owner: Some(owner.clone()),
            method,
            params,
            meta,
            trace,
            wants_progress: progress_token.is_some(),
            patient: false,
        };
        Ok(Self {
            id,
            owner,
            call,
            has_tasks: false,
            progress_token,
            log_level: None,
            session: None,
        })
    }

    /// A request that carries its own revision and capabilities.
    pub fn current(
        owner: Arc<str>,
        (id, method, params): (Json, String, Object),
        headers: Option<&HeaderMap>,
    ) -> Result<Self, RpcError> {
        let mut request = Self::new(owner, id, method, params)?;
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
        Ok(request)
    }

    /// A request whose revision and capabilities were given to `initialize`.
    pub fn older(
        owner: Arc<str>,
        (id, method, params): (Json, String, Object),
        session: Arc<Session>,
        presences: &Presences,
    ) -> Result<Self, RpcError> {
        let mut request = Self::new(owner, id, method, params)?;
        let level = presences.log_level(&session);
        let meta = &mut request.call.meta;
        meta.set(VERSION, CURRENT);
        meta.set(CAPABILITIES, session.capabilities.clone());
        meta.set(LOG_LEVEL, protocol::LEVELS[level]);
        if let Some(info) = &session.info {
            meta.set(CLIENT_INFO, info.clone());
        }
        Ok(Self { log_level: Some(level), session: Some(session), ..request })
    }

    pub fn is_older(&self) -> bool {
        self.session.is_some()
    }

    /// A string parameter that must be there.
    pub fn required(&self, name: &str) -> Result<std::borrow::Cow<'_, str>, RpcError> {
        let missing =
            || RpcError::invalid_params(format!("params.{name} must be a string of valid text"));
        self.call.params.string(name).ok_or_else(missing)
    }
}

/// Takes the tasks extension out of a client's capabilities, and says whether it was there. The
/// gateway makes the tasks, so the upstream is never offered any.
pub(super) fn hide_tasks(capabilities: &mut Object) -> bool {
    let Some(mut extensions) = capabilities.object("extensions") else { return false };
    let declared = extensions.remove(protocol::TASKS).is_some();
    if extensions.is_empty() {
        capabilities.remove("extensions");
    } else {
        capabilities.set("extensions", extensions);
    }
    declared
}
