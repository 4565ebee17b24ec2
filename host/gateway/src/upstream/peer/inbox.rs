//! Giving each message of the upstream to whom it is for. What is for nobody is logged.

use std::sync::atomic::Ordering;

use super::incoming::{self, Incoming, our_id};
use super::outstanding::{Kind, Served};
use super::questions;
use super::state::Peer;
use crate::upstream::call::{Caller, Cause, Event, Failure};
use crate::upstream::changes::{Change, change_method};
use crate::wire::{Json, Object, Outcome, RpcError, message, protocol};

const LOG: &str = "notifications/message";

/// Takes a line, an event or a body. `origin` is the request whose own response carried it.
pub fn receive(peer: &Peer, text: String, origin: Option<u64>) {
    incoming::read(text, |incoming| deliver(peer, incoming, origin));
}

pub fn deliver(peer: &Peer, incoming: Incoming, origin: Option<u64>) {
    if !matches!(incoming, Incoming::Text(_)) {
        peer.heard.fetch_add(1, Ordering::Relaxed);
    }
    match incoming {
        Incoming::Response { id, outcome } => {
            let id = id.or(origin).or_else(|| unparsed_request(peer, outcome.as_ref().err()?));
            let is_known = id.is_some_and(|id| peer.finish(id, Ok(reply(peer, outcome))));
            // Some servers do answer a request that was cancelled, so that alone is no surprise.
            if !is_known && id.is_some() {
                tracing::info!("skipped a response of the upstream that no request waits for");
            } else if !is_known {
                tracing::warn!("skipped a response of the upstream that names no request");
            }
        }
        Incoming::Notification { method, params } => notified(peer, method, params, origin),
        Incoming::Request { id, method, params } => {
            let elicitation = params.string("elicitationId").map(String::from);
            if let (Some(elicitation), Some(caller)) = (elicitation, only_caller(peer)) {
                peer.expect_completion(elicitation, caller);
            }
            questions::receive(peer, id, &method, params, origin);
        }
        Incoming::BadRequest { id, problem } => {
            tracing::warn!("skipped a request or notification of the upstream: {problem}");
            if let Some(id) = id {
                let error = RpcError::invalid_request(problem);
                peer.outbox.write(message::response(Some(&id), Err(&error)));
            }
        }
        Incoming::BadResponse { id, problem } => {
            let problem = format!("cannot use a message of the upstream: {problem}");
            tracing::warn!("{problem}");
            id.map(|id| peer.finish(id, Ok(Err(RpcError::internal(problem)))));
        }
        Incoming::Text(start) => {
            tracing::warn!("the upstream sent something that is not MCP: {start:?}")
        }
    }
}

/// The request that a parse error with no id must be about, if only one is open.
fn unparsed_request(peer: &Peer, error: &RpcError) -> Option<u64> {
    let open: Vec<_> = peer.requests().ids(Kind::Own).take(2).collect();
    (error.code() == RpcError::PARSE && open.len() == 1).then(|| open[0])
}

pub fn too_large(peer: &Peer) -> String {
    let limit = peer.context.options.max_result_bytes;
    format!("the result is over the limit of {limit} bytes (max-result-bytes)")
}

/// A response, with its result in the current revision's form.
pub fn reply(peer: &Peer, outcome: Result<Json, RpcError>) -> Outcome {
    let result = outcome?;
    if result.text().len() > peer.context.options.max_result_bytes {
        return Err(RpcError::internal(too_large(peer)));
    }
    let malformed = || RpcError::internal("the upstream's result is not a JSON object");
    let mut result = result.object().ok_or_else(malformed)?;
    if !result.has("resultType") {
        result.set("resultType", protocol::COMPLETE);
    }
    Ok(result)
}

/// The one caller that the process or session has served.
fn only_caller(peer: &Peer) -> Option<Caller> {
    peer.profile.caller.clone().or_else(|| match &peer.requests().served {
        Served::One(owner) => Some(Caller { owner: owner.clone(), session: None }),
        Served::Nobody | Served::Several => None,
    })
}

fn notified(peer: &Peer, method: String, params: Object, origin: Option<u64>) {
    if let Some(method) = change_method(&method) {
        return changed(peer, method, params);
    }
    match (&*method, params.get("requestId")) {
        ("notifications/cancelled", Some(id)) if peer.is_older() => questions::withdraw(peer, id),
        // A current upstream asks nothing this way. It is ending a subscription.
        ("notifications/cancelled", Some(id)) => {
            our_id(id).map(|id| peer.finish(id, Err(Failure::Lost(Cause::NoReply))));
        }
        ("notifications/elicitation/complete", _) if origin.is_none() => {
            completed(peer, method, params)
        }
        // Clients are not shown the upstream's tasks, whose results the gateway waits for itself.
        ("notifications/tasks/status" | "notifications/tasks", _) => {
            tracing::debug!("skipped the status of a task of the upstream");
        }
        _ => for_a_call(peer, method, params, origin),
    }
}

fn changed(peer: &Peer, method: &'static str, mut params: Object) {
    params.remove_meta(protocol::SUBSCRIPTION_ID);
    let context = &peer.context;
    if method == "notifications/tools/list_changed" {
        context.catalog.expire();
    }
    match &peer.profile.caller {
        Some(caller) => context.changes.tell(caller, Change::Notice(method, params)),
        None => context.changes.tell_all(Change::Notice(method, params)),
    }
}

fn completed(peer: &Peer, method: String, params: Object) {
    let id = params.string("elicitationId").unwrap_or_default();
    let mut asking = peer.asking();
    let place = asking.elicitations.iter().rposition(|(known, _)| *known == id);
    let known = place.and_then(|place| asking.elicitations.remove(place));
    drop(asking);
    match known.map(|(_, caller)| caller).or_else(|| only_caller(peer)) {
        Some(caller) => peer.context.changes.tell(&caller, Change::Other(method, params)),
        None => tracing::info!("skipped the completion of an elicitation that is not known"),
    }
}

fn for_a_call(peer: &Peer, method: String, params: Object, origin: Option<u64>) {
    let subscription = || params.object("_meta")?.remove(protocol::SUBSCRIPTION_ID);
    let name = params.get("progressToken").cloned().or_else(subscription);
    let is_progress = method == "notifications/progress";
    let call = if name.is_some() || origin.is_some() || is_progress {
        let id = name.as_ref().and_then(our_id).or(origin);
        let Some(call) = id.and_then(|id| peer.requests().mailbox(id)) else {
            return tracing::debug!(
                "skipped the upstream's {method:.100?}, whose request has ended"
            );
        };
        call
    } else {
        let Some(caller) = only_caller(peer) else {
            return tracing::debug!(
                "skipped the upstream's {method:.100?}, which could be any owner's"
            );
        };
        let calls = peer.requests().candidates(Kind::Other);
        let goes_directly =
            peer.profile.reaches_client_directly() && (method != LOG || calls.len() > 1);
        match calls.into_iter().next().filter(|_| !goes_directly) {
            Some(call) => call,
            None => return peer.context.changes.tell(&caller, Change::Other(method, params)),
        }
    };
    call.push(match &*method {
        _ if is_progress => Event::Progress(params),
        LOG => Event::Log(params),
        _ => Event::Notification(method, params),
    });
}
