//! A request in the current revision's form, whichever the client and the upstream speak.

use std::borrow::Cow;
use std::sync::Arc;

use http::{HeaderName, HeaderValue};

use crate::budget::{Charge, SMALL};
use crate::wire::{Json, Object, message, protocol};
use mcp_durable::trace::TraceContext;

/// What the gateway declares to a process or session that several clients may share. Each question
/// is then checked against the capabilities of the client that would get it.
pub const GATEWAY_CAPABILITIES: Json =
    Json::literal(r#"{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}"#);

/// Who makes a request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Caller {
    pub owner: Arc<str>,
    /// The number of an older client's session. Without one, this is any client of the owner.
    pub session: Option<u64>,
}

#[derive(Clone, Default)]
pub struct Request {
    /// `None` for the gateway's own requests.
    pub owner: Option<Arc<str>>,
    /// The number of the session, if an older client made the request.
    pub session: Option<u64>,
    pub method: String,
    /// Without `_meta`.
    pub params: Object,
    /// Without the progress token and the trace context.
    pub meta: Object,
    /// The client's `Mcp-Name` and `Mcp-Param-*` headers. Those that the gateway cannot work out
    /// from the body are passed on.
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub trace: TraceContext,
    pub wants_progress: bool,
    /// Whether it is or may become a task, and so gains from being an HTTP upstream's task too.
    pub prefers_task: bool,
    /// Whether it must have a process to itself, because it may be what crashed the last one.
    pub alone: bool,
    /// A large request's part of the memory budget, which its copies share.
    pub charge: Option<Arc<Charge>>,
}

impl Request {
    /// One of the gateway's own.
    pub fn own(method: &str, params: Object) -> Self {
        let meta = Object::new()
            .with(protocol::VERSION, protocol::CURRENT)
            .with(protocol::CLIENT_INFO, protocol::GATEWAY_INFO)
            .with(protocol::CAPABILITIES, GATEWAY_CAPABILITIES);
        Self { method: method.into(), params, meta, ..Self::default() }
    }

    pub fn caller(&self) -> Option<Caller> {
        Some(Caller { owner: self.owner.clone()?, session: self.session })
    }

    /// The tool's name, if this calls one.
    pub fn tool(&self) -> Option<Cow<'_, str>> {
        self.params.string("name").filter(|_| self.method == "tools/call")
    }

    pub fn has_large_arguments(&self) -> bool {
        self.params.get("arguments").is_some_and(|it| it.text().len() > SMALL)
    }

    /// Lets go of the arguments if they are large, and then gives the size that the request had.
    pub fn drop_large_arguments(&mut self) -> Option<usize> {
        if !self.has_large_arguments() {
            return None;
        }
        let bytes = self.params.size() + self.meta.size();
        self.params.remove("arguments");
        // What is left shares its buffer with the arguments, so it is copied.
        for object in [&mut self.params, &mut self.meta] {
            *object = Json::raw(object.text()).object().unwrap_or_default();
        }
        self.charge.take_if(|_| self.params.size() + self.meta.size() <= SMALL);
        Some(bytes)
    }

    /// What the client can do, short of tasks.
    pub fn capabilities(&self) -> Object {
        self.meta.object(protocol::CAPABILITIES).unwrap_or_default()
    }

    /// The message. Its id doubles as its progress token, so no two clients' tokens can clash.
    pub fn message(&self, id: u64, older: bool, pass_owner: bool) -> String {
        let id = Json::from(id);
        let mut meta = self.meta.clone();
        if older {
            use protocol::{CAPABILITIES, CLIENT_INFO, LOG_LEVEL, VERSION};
            for name in [VERSION, CAPABILITIES, CLIENT_INFO, LOG_LEVEL] {
                meta.remove(name);
            }
        }
        // An upstream that trusts this key must never get a client's own claim under it.
        meta.remove(protocol::OWNER);
        if let Some(owner) = self.owner.as_deref().filter(|_| pass_owner) {
            meta.set(protocol::OWNER, owner);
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

/// Whether a client with these capabilities can be asked anything.
pub fn takes_questions(capabilities: &Object) -> bool {
    ["elicitation", "sampling", "roots"].into_iter().any(|it| capabilities.has(it))
}
