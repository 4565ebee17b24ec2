//! Whom a process or session serves, and so what an older upstream is told in `initialize`.

use std::sync::Arc;

use crate::upstream::call::{Caller, GATEWAY_CAPABILITIES, Request};
use crate::upstream::context::Context;
use crate::upstream::sole_client::SoleClient;
use crate::wire::{Json, protocol};

#[derive(Clone)]
pub struct Profile {
    /// `None` for the main connection.
    pub caller: Option<Caller>,
    pub sole_client: Option<Arc<SoleClient>>,
    pub capabilities: Json,
    pub info: Json,
    /// Whether the capabilities are one client's own, and include roots.
    pub has_own_roots: bool,
}

impl Profile {
    pub fn main(context: &Context) -> Self {
        Self::new(context, None, None, None)
    }

    /// For the caller of a request alone.
    pub fn private(context: &Context, caller: Caller, request: &Request) -> Self {
        // Copied, because a slice would keep the request's whole message in memory.
        let copy = |name| request.meta.get(name).map(|it| Json::raw(it.text().into()));
        Self::new(context, Some(caller), copy(protocol::CAPABILITIES), copy(protocol::CLIENT_INFO))
    }

    fn new(
        context: &Context,
        caller: Option<Caller>,
        capabilities: Option<Json>,
        info: Option<Json>,
    ) -> Self {
        let sole_client = context.sole_client.borrow().clone();
        let (capabilities, info) = match &sole_client {
            Some(client) => (Some(client.declared(&context.options)), client.info.clone()),
            None => (capabilities, info),
        };
        Self {
            caller,
            sole_client,
            has_own_roots: capabilities
                .as_ref()
                .and_then(Json::object)
                .is_some_and(|it| it.has("roots")),
            capabilities: capabilities.unwrap_or(GATEWAY_CAPABILITIES),
            info: info.unwrap_or(protocol::GATEWAY_INFO),
        }
    }

    /// Whether the sole client should be served in its own revision if the upstream has both.
    pub fn prefers_older(&self) -> bool {
        self.sole_client.as_ref().is_some_and(|client| client.prefers_older())
    }

    /// Whether the client can be sent a question or a notification outside any call.
    pub fn reaches_client_directly(&self) -> bool {
        self.sole_client.as_ref().is_some_and(|client| client.questions.is_some())
    }

    /// Whether the client's roots may configure the whole process or session.
    ///
    /// A command's may not be set by a remote client. A file server lets roots replace the folders
    /// that the operator named, so any user could open the gateway's machine to themselves.
    pub fn passes_roots(&self, context: &Context) -> bool {
        self.has_own_roots && (self.sole_client.is_some() || context.is_http())
    }
}
