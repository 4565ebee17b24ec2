//! What a transport hands its messages to.

use std::sync::Arc;

use http::HeaderMap;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::asking::Questions;
use super::cancel::Cancellations;
use super::older::{OlderClients, ResultKind};
use super::reading::{Limits, Received};
use super::sole::Sole;
use crate::budget::{Budget, Charge, Charged};
use crate::dispatch::Dispatcher;
use crate::handles::Handles;
use crate::request::Outlet;
use crate::shutdown::Shutdown;
use crate::telemetry;
use crate::upstream::Supervisor;
use crate::wire::headers::{METHOD, NAME, check};
use crate::wire::{Json, Outcome, RpcError, message, protocol};
use mcp_durable::Store;

/// The response to a request.
pub struct Response {
    pub id: Json,
    pub outcome: Outcome,
    /// A large response's part of the memory budget.
    pub charge: Option<Charge>,
}

impl Response {
    pub fn error(id: Json, error: RpcError) -> Self {
        Self { id, outcome: Err(error), charge: None }
    }

    /// Counts a large response in its owner's share of memory. One that is still in the database
    /// waits for room, and a call's result goes there to wait. Any other is dropped if it has none.
    fn charged(id: Json, outcome: Outcome, outlet: &Outlet) -> Self {
        let bytes = outcome.as_ref().unwrap_or_else(|error| error.object()).size();
        match outlet.try_reserve(bytes) {
            Ok(()) => Self { id, outcome, charge: outlet.release() },
            Err(no_room) => {
                Self::error(id, RpcError::internal(format!("the reply was dropped: {no_room}")))
            }
        }
    }

    pub fn charged_message(mut self) -> Charged<String> {
        let charge = self.charge.take();
        Charged::new(self.message(), charge)
    }

    pub fn message(self) -> String {
        message::response(Some(&self.id), self.outcome.as_ref())
    }
}

pub struct Edge {
    pub limits: Limits,
    pub budget: Arc<Budget>,
    pub older: OlderClients,
    /// Used only on standard input and output.
    pub sole: Sole,
    pub cancellations: Cancellations,
    /// Holds the work that goes on after its client has gone, so that a shutdown waits for it.
    pub tracker: TaskTracker,
    dispatcher: Dispatcher,
    upstream: Arc<Supervisor>,
}

impl Edge {
    pub fn new(
        dispatcher: Dispatcher,
        store: &Store,
        upstream: &Arc<Supervisor>,
        handles: Handles,
        limits: Limits,
        budget: Arc<Budget>,
        shutdown: &Shutdown,
    ) -> Self {
        let older =
            OlderClients::new(store.clone(), upstream.clone(), handles, shutdown.draining.clone());
        let cancellations = Cancellations::new(store.clone(), shutdown.tracker.clone());
        let tracker = shutdown.tracker.clone();
        Self {
            limits,
            budget,
            older,
            sole: Sole::new(upstream.clone()),
            cancellations,
            tracker,
            dispatcher,
            upstream: upstream.clone(),
        }
    }

    /// Checks a request's mirrored headers against its body.
    pub fn check_headers(&self, received: &Received, given: &HeaderMap) -> Result<(), RpcError> {
        let call = &received.request.call;
        check(given, &METHOD, &call.method)?;
        if let Some(name) =
            protocol::name_parameter(&call.method).and_then(|it| call.params.string(it))
        {
            check(given, &NAME, &name)?;
        }
        let tool = call.tool().and_then(|name| self.upstream.catalog().find(&name));
        tool.iter().flat_map(|tool| &tool.mirrored).try_for_each(|it| it.check(given, &call.params))
    }

    /// Answers a request. What comes before its response goes to the outlet.
    pub async fn respond(&self, received: Received, outlet: &Outlet) -> Response {
        let Received { mut request, session } = received;
        let questions = session.is_some().then(Arc::<Questions>::default);
        request.asker = questions.clone().map(|it| it as _);
        let call = &request.call;
        let name = matches!(&*call.method, "tools/call" | "prompts/get")
            .then(|| call.params.string("name"));
        let span = telemetry::request_span(&call.method, name.flatten().as_deref(), &call.trace);
        let id = request.id.clone();
        let kind = session.is_some().then(|| ResultKind::of(&request));
        let own = match &session {
            Some(session) => Box::pin(self.older.serve(session, &request, outlet)).await,
            None => None,
        };
        let mut outcome = match own {
            Some(outcome) => outcome,
            None => self.dispatcher.dispatch(request, outlet).instrument(span.clone()).await,
        };
        match &mut outcome {
            Ok(result) => kind.iter().for_each(|kind| self.older.translate(kind, result)),
            Err(error) => {
                if session.is_none() && error.code() == RpcError::RESOURCE_NOT_FOUND {
                    *error = error.clone().with("code", Json::encode(&RpcError::INVALID_PARAMS));
                }
                telemetry::record_error(&span, &error.code().to_string());
            }
        }
        if let Some(questions) = questions.filter(|_| outcome.is_ok()) {
            Box::pin(questions.complete(outlet)).await;
        }
        Response::charged(id, outcome, outlet)
    }
}
