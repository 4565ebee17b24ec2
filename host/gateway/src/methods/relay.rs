//! Requests that pass through to the upstream. Only cursors and cache hints change on the way.

use serde::{Deserialize, Serialize};

use super::task_tools;
use crate::client::{Outlet, Request};
use crate::gateway::{Gateway, bad_handle};
use crate::upstream::Event;
use crate::wire::{Json, Object, Outcome, RpcError, protocol};
use mcp_durable::cache::{self, Hints, Policy, Scope};
use mcp_durable::handles::Terms;

/// What a client's cursor holds.
#[derive(Serialize, Deserialize)]
struct Cursor {
    upstream: Json,
    /// That of the list's first page. An older client's pages have none.
    scope: Option<Scope>,
}

pub async fn relay(gateway: &Gateway, mut request: Request, outlet: &Outlet) -> Outcome {
    let method = request.call.method.clone();
    let is_list = matches!(
        &*method,
        "tools/list" | "prompts/list" | "resources/list" | "resources/templates/list"
    );
    let purpose = || gateway.purpose(&format!("cursor/{method}"));
    let handles = gateway.store.handles();

    let mut scope = None;
    let is_later_page = is_list && request.call.params.has("cursor");
    if is_later_page {
        let (purpose, handle) = (purpose(), request.required("cursor")?);
        let payload = handles.read_bytes(&purpose, &handle, Some(&request.owner)).await;
        let cursor: Cursor = payload
            .and_then(|payload| Ok(serde_json::from_slice(&payload)?))
            .map_err(|error| bad_handle("cursor", error))?;
        request.call.params.set("cursor", cursor.upstream);
        scope = cursor.scope;
    } else if is_list {
        request.call.params.remove("cursor");
    }

    let mut result = pass(gateway, &request, outlet).await?;
    if method == "tools/list" {
        gateway.upstream.catalog().learn(&result);
        if gateway.options.task_tools {
            task_tools::amend_list(gateway, &request, &mut result, is_later_page);
            // The list now depends on who asks.
            scope = Some(Scope::Private);
        }
    }
    if !is_list {
        return Ok(result);
    }

    let policy = stamp(gateway, &request, &mut result, scope)?;
    if let Some(upstream) = result.get("nextCursor").cloned() {
        let scope = policy.map(|policy| policy.scope);
        let terms = Terms::new(cache::cursor_lifetime(policy.unwrap_or(Policy::NO_CACHE).ttl)?);
        let terms = if scope == Some(Scope::Public) { terms } else { terms.owner(&*request.owner) };
        let payload = Json::encode(&Cursor { upstream, scope });
        let handle = handles.mint_bytes(&purpose(), payload.text().as_bytes(), terms).await;
        result.set("nextCursor", handle.map_err(|error| bad_handle("nextCursor", error))?.as_str());
    }
    Ok(result)
}

async fn pass(gateway: &Gateway, request: &Request, outlet: &Outlet) -> Outcome {
    let mut call = gateway.upstream.call(request.call.clone());
    loop {
        match call.next().await {
            Event::Reply(outcome) => return outcome,
            Event::Question(mut question) => question.refuse("only a call can ask a question"),
            event => forward(request, event, outlet).await?,
        }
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
        (Event::Lost(cause), _) => return Err(RpcError::internal(cause)),
        (Event::Unsent(cause), _) => return Err(RpcError::retryable(cause)),
        _ => {}
    }
    Ok(())
}

/// Sets or removes the cache hints of a cacheable method's result.
pub fn stamp(
    gateway: &Gateway,
    request: &Request,
    result: &mut Object,
    list_scope: Option<Scope>,
) -> Result<Option<Policy>, RpcError> {
    let (method, params) = (request.call.method.as_str(), &request.call.params);
    let about = cache::Request {
        method,
        policy: gateway.options.cache.get(method).copied(),
        retry: params.has("inputResponses") || params.has("requestState"),
        older_client: request.is_older(),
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
