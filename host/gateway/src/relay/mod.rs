//! Requests that pass through to the upstream. Only cursors and cache hints change on the way.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::handles::Handles;
use crate::request::{Outlet, Request};
use crate::store_errors::bad_handle;
use crate::upstream::{Event, Supervisor};
use crate::wire::{Json, Object, Outcome, RpcError, protocol};
use mcp_durable::cache::{self, Hints, Policy, Scope};
use mcp_durable::handles::Terms;

/// What a client's cursor holds.
#[derive(Serialize, Deserialize)]
struct Cursor {
    upstream: Json,
    /// That of the list's first page. A client that takes no cache hints has none.
    scope: Option<Scope>,
}

pub struct Relay {
    upstream: Arc<Supervisor>,
    handles: Handles,
    /// The operator's cache policy for each method.
    cache: BTreeMap<String, Policy>,
}

impl Relay {
    pub fn new(
        upstream: Arc<Supervisor>,
        handles: Handles,
        cache: BTreeMap<String, Policy>,
    ) -> Self {
        Self { upstream, handles, cache }
    }

    pub async fn relay(&self, request: Request, outlet: &Outlet) -> Outcome {
        match request.call.method.as_str() {
            "tools/list" | "prompts/list" | "resources/list" | "resources/templates/list" => {
                self.page(request, None, outlet).await
            }
            _ => self.pass(&request, outlet).await,
        }
    }

    /// A page of a list that only this owner may cache.
    pub async fn private_page(&self, request: Request, outlet: &Outlet) -> Outcome {
        self.page(request, Some(Scope::Private), outlet).await
    }

    async fn page(
        &self,
        mut request: Request,
        mut scope: Option<Scope>,
        outlet: &Outlet,
    ) -> Outcome {
        let kind = format!("cursor/{}", request.call.method);
        if request.call.params.has("cursor") {
            let cursor =
                self.handles.read(&kind, &request.required("cursor")?, &request.owner).await;
            let cursor: Cursor = cursor.map_err(|error| bad_handle("cursor", error))?;
            request.call.params.set("cursor", cursor.upstream);
            scope = scope.or(cursor.scope);
        } else {
            request.call.params.remove("cursor");
        }

        let mut page = self.pass(&request, outlet).await?;
        let policy = self.stamp(&request, &mut page, scope)?;
        if let Some(upstream) = page.get("nextCursor").cloned() {
            let scope = policy.map(|policy| policy.scope);
            let terms = Terms::new(cache::cursor_lifetime(policy.unwrap_or(Policy::NO_CACHE).ttl)?);
            let terms =
                if scope == Some(Scope::Public) { terms } else { terms.owner(&*request.owner) };
            let handle = self.handles.mint(&kind, &Cursor { upstream, scope }, terms).await;
            page.set(
                "nextCursor",
                handle.map_err(|error| bad_handle("nextCursor", error))?.as_str(),
            );
        }
        Ok(page)
    }

    async fn pass(&self, request: &Request, outlet: &Outlet) -> Outcome {
        let mut call = self.upstream.call(request.call.clone());
        loop {
            match call.next().await {
                Event::Reply(mut outcome) => {
                    outcome.iter_mut().for_each(|result| name_subscription(result, &request.id));
                    return outcome;
                }
                Event::Question(mut question) => question.refuse("only a call can ask a question"),
                event => forward(request, event, outlet).await?,
            }
        }
    }

    /// Sets or removes the cache hints of a cacheable method's result.
    pub fn stamp(
        &self,
        request: &Request,
        result: &mut Object,
        list_scope: Option<Scope>,
    ) -> Result<Option<Policy>, RpcError> {
        let (method, params) = (request.call.method.as_str(), &request.call.params);
        let about = cache::Request {
            method,
            policy: self.cache.get(method).copied(),
            retry: params.has("inputResponses") || params.has("requestState"),
            older_client: !request.takes_cache_hints,
            list_scope,
        };
        let hint = |name| result.get(name).map(Json::text);
        let hints = Hints {
            result_type: hint("resultType"),
            ttl_ms: hint("ttlMs"),
            cache_scope: hint("cacheScope"),
        };
        let policy = cache::decide(&about, &hints)?;
        if let Some(policy) = policy {
            result.set("ttlMs", Json::encode(&policy.ttl.as_millis()));
            result.set("cacheScope", policy.scope.as_str());
        } else {
            result.remove("ttlMs");
            result.remove("cacheScope");
        }
        Ok(policy)
    }
}

/// Gives a message that belongs to an extension's stream the id that the client knows it by.
fn name_subscription(message: &mut Object, id: &Json) {
    if let Some(mut meta) = message.object("_meta").filter(|it| it.has(protocol::SUBSCRIPTION_ID)) {
        meta.set(protocol::SUBSCRIPTION_ID, id.clone());
        message.set("_meta", meta);
    }
}

/// Sends a notification on if the client wants it. It fails if the event is the upstream's failure.
pub async fn forward(request: &Request, event: Event, outlet: &Outlet) -> Result<(), RpcError> {
    match (event, &request.progress_token) {
        (Event::Progress(mut params), Some(token)) => {
            params.set("progressToken", token.clone());
            outlet.notify("notifications/progress", &params).await;
        }
        (Event::Log(params), _) => {
            let severity = params.get("level").and_then(protocol::severity);
            if request.log_level.is_some_and(|least| severity >= Some(least)) {
                outlet.notify("notifications/message", &params).await;
            }
        }
        (Event::Notification(method, mut params), token) => {
            // The upstream named the request by the gateway's id, which doubles as its token.
            if let Some(token) = token.as_ref().filter(|_| params.has("progressToken")) {
                params.set("progressToken", token.clone());
            }
            name_subscription(&mut params, &request.id);
            outlet.notify(&method, &params).await;
        }
        (Event::Lost(cause), _) => return Err(RpcError::internal(cause.to_string())),
        (Event::Unsent(cause) | Event::Busy { cause, .. }, _) => {
            return Err(RpcError::retryable(cause.to_string()));
        }
        _ => {}
    }
    Ok(())
}
