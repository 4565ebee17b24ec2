//! What only clients before 2026-07-28 do: answer requests, set a log level, subscribe by session.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::asking::question_of;
use super::presence::Presences;
use super::reading::{Received, ignore_notification};
use super::session::Session;
use super::shapes;
use crate::dispatch::{MAX_SUBJECTS, may_change, notices};
use crate::handles::Handles;
use crate::request::{Outlet, Request};
use crate::runner;
use crate::upstream::Supervisor;
use crate::upstream::changes::{Change, LISTS};
use crate::wire::{Json, Object, Outcome, RpcError, protocol};
use mcp_durable::handles::{HandleError, Terms};
use mcp_durable::{Answer, ErrorKind, Store};

const SESSION_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// What a request's result will be, as far as its translation depends on that.
pub(super) enum ResultKind {
    ToolList,
    /// With the tool's name.
    ToolOutput(String),
    Other,
}

impl ResultKind {
    pub(super) fn of(request: &Request) -> Self {
        match request.call.tool() {
            Some(name) => Self::ToolOutput(name.into()),
            None if request.call.method == "tools/list" => Self::ToolList,
            None => Self::Other,
        }
    }
}

pub struct OlderClients {
    store: Store,
    upstream: Arc<Supervisor>,
    handles: Handles,
    presences: Presences,
    draining: CancellationToken,
}

impl OlderClients {
    pub fn new(
        store: Store,
        upstream: Arc<Supervisor>,
        handles: Handles,
        draining: CancellationToken,
    ) -> Self {
        Self { store, upstream, handles, presences: Presences::default(), draining }
    }

    /// The result of `initialize`.
    pub fn greeting(&self, session: &Session) -> Object {
        let identity = self.upstream.identity();
        let mut result = Object::new()
            .with("protocolVersion", session.revision.as_str())
            .with("capabilities", identity.capabilities.clone())
            .with("serverInfo", identity.info.clone());
        result.append(identity.rest.clone());
        for name in ["resultType", "ttlMs", "cacheScope"] {
            result.remove(name);
        }
        result.remove_meta(protocol::SERVER_INFO);
        result
    }

    pub async fn session_id(&self, session: &Session, owner: &str) -> Result<String, HandleError> {
        self.handles.mint("session", session, Terms::new(SESSION_LIFETIME).owner(owner)).await
    }

    pub async fn session(&self, id: &str, owner: &str) -> Result<Session, HandleError> {
        self.handles.read("session", id, owner).await
    }

    /// Puts a session's request in the current revision's form.
    pub fn receive(
        &self,
        owner: Arc<str>,
        request: (Json, String, Object),
        session: Arc<Session>,
    ) -> Result<Received, RpcError> {
        let level = self.presences.log_level(&session);
        Received::older(owner, request, session, level)
    }

    /// Answers a method that only one side of 2026-07-28 has. `None` means that both have it.
    pub(super) async fn serve(
        &self,
        session: &Session,
        request: &Request,
        outlet: &Outlet,
    ) -> Option<Outcome> {
        Some(match request.call.method.as_str() {
            "ping" => Ok(protocol::complete()),
            "logging/setLevel" => self.set_level(session, request),
            "resources/subscribe" => self.subscribe(session, request, outlet).await,
            "resources/unsubscribe" => self.unsubscribe(session, request),
            method @ ("server/discover"
            | "subscriptions/listen"
            | "tasks/get"
            | "tasks/update"
            | "tasks/cancel") => Err(RpcError::method_not_found(method)),
            _ => return None,
        })
    }

    /// Stores the response to a task's question, whose id names the task and the key.
    ///
    /// An answer that nothing waits for is only logged. It may simply be late, and the Python SDK 1.x
    /// ends its whole session when a response is refused.
    pub async fn answer(
        &self,
        owner: &str,
        id: &Json,
        outcome: Result<Json, RpcError>,
    ) -> Result<(), RpcError> {
        let id = id.string().unwrap_or_default();
        let Some((task, key)) = question_of(&id) else {
            tracing::info!("dropped a client's response that answers no request");
            return Ok(());
        };
        let response = outcome.unwrap_or_else(|error| runner::refusal(&error));
        match self.store.answer(owner, task, vec![Answer::new(key, response.text())]).await {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Finished) => {
                tracing::info!("dropped a client's answer to a call that has ended");
                Ok(())
            }
            stored => Ok(stored?),
        }
    }

    /// Puts a result in the form of the older revisions.
    pub(super) fn translate(&self, kind: &ResultKind, result: &mut Object) {
        result.remove("resultType");
        result.remove_meta(protocol::SERVER_INFO);
        match kind {
            ResultKind::ToolList => shapes::wrap_schemas(result),
            ResultKind::ToolOutput(name) => shapes::wrap_output(result, || {
                self.upstream.catalog().find(name).is_some_and(|tool| tool.has_non_object_output)
            }),
            ResultKind::Other => {}
        }
    }

    fn set_level(&self, session: &Session, request: &Request) -> Outcome {
        let level = request.call.params.get("level").and_then(protocol::severity);
        let level =
            level.ok_or_else(|| RpcError::invalid_params("params.level is not a log level"))?;
        self.presences.hold(session).0.log_level.store(level, Ordering::Relaxed);
        Ok(protocol::complete())
    }

    async fn subscribe(&self, session: &Session, request: &Request, outlet: &Outlet) -> Outcome {
        if !self.upstream.identity().offers("resources", "subscribe") {
            return Err(RpcError::method_not_found(&request.call.method));
        }
        let (uri, changes) = (request.required("uri")?, self.upstream.changes());
        let presence = self.presences.hold(session);
        if presence.0.resources().len() >= MAX_SUBJECTS {
            return Err(RpcError::invalid_params(format!(
                "a session subscribes to at most {MAX_SUBJECTS} resources"
            )));
        }
        if !presence.0.resources().contains_key(&*uri) {
            let usage = outlet.subscribe(0, [&*uri])?;
            let subscription = changes.subscribe(&request.caller(), &uri);
            presence.0.resources().insert(uri.to_string(), (subscription, usage));
        }
        changes.settle(&request.caller()).await;
        Ok(protocol::complete())
    }

    fn unsubscribe(&self, session: &Session, request: &Request) -> Outcome {
        self.presences.hold(session).0.resources().remove(&*request.required("uri")?);
        Ok(protocol::complete())
    }

    /// A session's own stream, until a shutdown begins.
    pub async fn stream(&self, owner: &Arc<str>, session: &Session, outlet: &Outlet) {
        let identity = self.upstream.identity();
        let lists = LISTS.iter().filter(|list| may_change(&identity, list.capability));
        let lists: Vec<_> = lists.map(|list| list.notification).collect();
        let mut feed = self.upstream.changes().feed(&session.caller(owner));
        let list_changes = async {
            loop {
                match feed.next().await {
                    Change::Other(method, params) => {
                        let severity = params.get("level").and_then(protocol::severity);
                        let least = Some(self.presences.log_level(session));
                        if method != "notifications/message" || severity >= least {
                            outlet.notify(&method, &params).await;
                        }
                    }
                    change => send(notices(change, &lists, &HashMap::<_, ()>::new()), outlet).await,
                }
            }
        };
        tokio::select! {
            () = list_changes => {}
            () = self.carry_updates(owner, session, outlet) => {}
        }
    }

    /// Passes on a notification that the gateway has no use for itself.
    pub async fn notify(&self, owner: &Arc<str>, session: &Session, method: &str, params: &Object) {
        // The gateway has initialized the upstream itself, and a progress token means nothing there.
        let is_ours = matches!(method, "notifications/initialized" | "notifications/progress");
        if is_ours || !self.upstream.notify(&session.caller(owner), method, params).await {
            ignore_notification(method);
        }
    }

    /// Ends what the upstream holds for a session that its client has ended.
    pub fn end(&self, owner: &Arc<str>, session: &Session) {
        self.upstream.forget(&session.caller(owner));
    }

    /// Whether one of the session's streams on this node carries its resource updates.
    pub fn has_carrier(&self, session: &Session) -> bool {
        self.presences.hold(session).0.carrier.try_lock().is_err()
    }

    /// Sends the session's resource updates while no other stream does, until a shutdown begins.
    pub async fn carry_updates(&self, owner: &Arc<str>, session: &Session, outlet: &Outlet) {
        let presence = self.presences.hold(session);
        let carrying = async {
            let _turn = presence.0.carrier.lock().await;
            let mut feed = self.upstream.changes().feed(&session.caller(owner));
            loop {
                let change = feed.next().await;
                let updates = notices(change, &[], &presence.0.resources());
                send(updates, outlet).await;
            }
        };
        self.draining.run_until_cancelled(carrying).await;
    }
}

async fn send(notices: Vec<(&str, Object)>, outlet: &Outlet) {
    for (method, params) in notices {
        outlet.notify(method, &params).await;
    }
}
