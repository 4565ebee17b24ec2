//! What only clients before 2026-07-28 do: answer requests, set a log level, subscribe by session.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use super::listen::{MAX_SUBJECTS, notices};
use crate::client::{Outlet, Request, Session};
use crate::gateway::Gateway;
use crate::upstream::changes::LISTS;
use crate::wire::{Json, Object, Outcome, RpcError, message, protocol};
use crate::work;
use mcp_durable::{Answer, Question};

/// A task's question as a request. Its id names both, so that any node can store the response.
pub fn question(task: &str, question: &Question) -> String {
    let id = Json::from(format!("{task} {}", question.key).as_str());
    let request = Json::raw(question.request.clone()).object().unwrap_or_default();
    let mut params = request.object("params").unwrap_or_default();
    if params.has("url") && !params.has("elicitationId") {
        params.set("elicitationId", id.clone());
    }
    message::request(&id, &request.string("method").unwrap_or_default(), &params)
}

/// Stores the response to such a request.
pub async fn answer(
    gateway: &Gateway,
    owner: &str,
    id: &Json,
    outcome: Result<Json, RpcError>,
) -> Result<(), RpcError> {
    let id = id.string().unwrap_or_default();
    let unknown = || RpcError::invalid_request("the response answers no request of this server");
    let (task, key) = id.split_once(' ').ok_or_else(unknown)?;
    let response = outcome.unwrap_or_else(|error| work::refusal(&error));
    Ok(gateway.store.answer(owner, task, vec![Answer::new(key, response.text())]).await?)
}

fn session(request: &Request) -> &Session {
    request.session.as_ref().expect("only an older client's request comes here")
}

pub fn set_level(gateway: &Gateway, request: &Request) -> Outcome {
    let level = request.call.params.get("level").and_then(protocol::severity);
    let level = level.ok_or_else(|| RpcError::invalid_params("params.level is not a log level"))?;
    gateway.presences.hold(session(request)).0.log_level.store(level, Ordering::Relaxed);
    Ok(protocol::complete())
}

pub async fn subscribe(gateway: &Gateway, request: &Request) -> Outcome {
    if !gateway.upstream.identity().offers("resources", "subscribe") {
        return Err(RpcError::method_not_found(&request.call.method));
    }
    let (uri, changes) = (request.required("uri")?, gateway.upstream.changes());
    let presence = gateway.presences.hold(session(request));
    if presence.0.resources().len() >= MAX_SUBJECTS {
        return Err(RpcError::invalid_params(format!(
            "a session subscribes to at most {MAX_SUBJECTS} resources"
        )));
    }
    presence.0.resources().insert(uri.to_string(), changes.subscribe(&uri));
    changes.settle().await;
    Ok(protocol::complete())
}

pub fn unsubscribe(gateway: &Gateway, request: &Request) -> Outcome {
    gateway.presences.hold(session(request)).0.resources().remove(&*request.required("uri")?);
    Ok(protocol::complete())
}

/// A session's own stream, until a shutdown begins.
pub async fn stream(gateway: &Gateway, session: &Session, outlet: &Outlet) {
    let identity = gateway.upstream.identity();
    let lists = LISTS.iter().filter(|list| identity.offers(list.capability, "listChanged"));
    let lists: Vec<_> = lists.map(|list| list.notification).collect();
    let mut feed = gateway.upstream.changes().feed();
    let list_changes = async {
        loop {
            send(notices(feed.next().await, &lists, &HashMap::new()), outlet).await;
        }
    };
    tokio::select! {
        () = list_changes => {}
        () = carry_updates(gateway, session, outlet) => {}
    }
}

/// Whether one of the session's streams on this node carries its resource updates.
pub fn has_carrier(gateway: &Gateway, session: &Session) -> bool {
    gateway.presences.hold(session).0.carrier.try_lock().is_err()
}

/// Sends the session's resource updates while no other stream does, until a shutdown begins.
pub async fn carry_updates(gateway: &Gateway, session: &Session, outlet: &Outlet) {
    let presence = gateway.presences.hold(session);
    let carrying = async {
        let _turn = presence.0.carrier.lock().await;
        let mut feed = gateway.upstream.changes().feed();
        loop {
            let change = feed.next().await;
            let updates = notices(change, &[], &presence.0.resources());
            send(updates, outlet).await;
        }
    };
    gateway.draining.run_until_cancelled(carrying).await;
}

async fn send(notices: Vec<(&str, Object)>, outlet: &Outlet) {
    for (method, params) in notices {
        outlet.notify(method, &params).await;
    }
}
