//! Calls that are tasks: storing one, and running it to its end or its next park.

mod rounds;
mod turn;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::{Instrument, Span};

pub use self::rounds::refusal;
use self::rounds::{Next, Rounds};
use self::turn::Turn;
use super::client::Request;
use super::gateway::{Gateway, persist};
use super::upstream::{self, Call, Event};
use super::wire::{Json, Object, Outcome, RpcError, protocol};
use super::{demo, telemetry};
use mcp_durable::trace::TraceContext;
use mcp_durable::{NewTask, Run, Task, Worker};

/// A call that has begun, with what has been seen of it.
pub struct Head {
    pub call: Call,
    pub began: Instant,
    /// The parameters of its latest progress notification.
    pub progress: Option<Object>,
    /// An event that has yet to be handled.
    pub event: Option<Event>,
}

impl Head {
    /// Boxed, since each future that it is passed down to would keep room for it.
    pub fn new(call: Call) -> Box<Self> {
        Box::new(Self { call, began: Instant::now(), progress: None, event: None })
    }
}

fn is_repeatable(gateway: &Gateway, call: &upstream::Request) -> bool {
    call.tool().is_some_and(|tool| {
        gateway.options.repeatable.contains(&*tool)
            || gateway.upstream.catalog().find(&tool).is_some_and(|tool| tool.repeatable)
    })
}

/// Stores a request as a task.
pub async fn create(gateway: &Gateway, request: &Request) -> mcp_durable::Result<(Task, Worker)> {
    let call = &request.call;
    let params = call.params.clone().with("_meta", call.meta.clone());
    let stored = Object::new().with("method", call.method.as_str()).with("params", params);
    let task = NewTask {
        repeatable: is_repeatable(gateway, call),
        trace: telemetry::outgoing(&Span::current(), &call.trace).to_json(),
        ..NewTask::new(call.tool().as_deref().unwrap_or(&call.method), stored.text())
    };
    let created = gateway.store.create(&*request.owner, task).await?;
    Ok((created.task, created.worker.expect("a task with no idempotency key is new")))
}

/// Runs a task that was just stored. With a timeout, it fails if a question waits longer.
pub fn begin(
    gateway: &Arc<Gateway>,
    worker: Worker,
    call: &upstream::Request,
    head: Option<Box<Head>>,
    answer_timeout: Option<Duration>,
) {
    let call = upstream::Request {
        trace: telemetry::outgoing(&Span::current(), &call.trace),
        ..call.clone()
    };
    let rounds = Rounds::first(&call.params);
    Job { gateway: gateway.clone(), worker, call, rounds, answer_timeout }.spawn(head);
}

/// Runs a task that was parked, or whose last run was lost.
pub fn resume(gateway: &Arc<Gateway>, Run { detail, worker }: Run) {
    let stored = Json::raw(detail.call).object().unwrap_or_default();
    let mut params = stored.object("params").unwrap_or_default();
    let call = upstream::Request {
        owner: Some(detail.owner.into()),
        method: stored.string("method").unwrap_or_default().into(),
        meta: params.remove("_meta").and_then(|meta| meta.object()).unwrap_or_default(),
        trace: detail.trace.as_deref().map(TraceContext::extract).unwrap_or_default(),
        params,
        ..upstream::Request::default()
    };
    let rounds = Rounds::later(&call.params, detail.continuation.as_deref(), detail.exchanges);
    Job { gateway: gateway.clone(), worker, call, rounds, answer_timeout: None }.spawn(None);
}

/// Records how a tool did. Names that clients make up get no series of their own.
pub fn measure(gateway: &Gateway, call: &upstream::Request, began: Instant, outcome: &Outcome) {
    let Some(tool) = call.tool() else { return };
    let tool = if gateway.upstream.catalog().find(&tool).is_some() { &tool } else { "(unknown)" };
    let error = match outcome {
        Ok(result) => result.is_true("isError").then(|| "tool_error".into()),
        Err(error) => Some(error.code().to_string()),
    };
    if let Some(error) = &error {
        telemetry::record_error(&Span::current(), error);
    }
    telemetry::tool_finished(tool, began.elapsed(), error.as_deref());
}

struct Job {
    gateway: Arc<Gateway>,
    worker: Worker,
    call: upstream::Request,
    rounds: Rounds,
    answer_timeout: Option<Duration>,
}

impl Job {
    fn spawn(mut self, head: Option<Box<Head>>) {
        (self.call.wants_progress, self.call.patient) = (true, true);
        // Log lines are dropped inside a task, so none are asked for.
        self.call.meta.remove(protocol::LOG_LEVEL);
        let (worker, tool) = (self.worker.clone(), self.call.tool());
        let span = telemetry::task_span(
            &worker.claim().task,
            tool.as_deref().unwrap_or(&self.call.method),
            &self.call.trace,
        );
        self.gateway.clone().tracker.spawn(
            async move {
                // Dropping the run cancels the upstream's call.
                tokio::select! {
                    biased;
                    () = self.run(head) => {}
                    _ = worker.stopped() => {}
                }
            }
            .instrument(span),
        );
    }

    async fn run(&mut self, head: Option<Box<Head>>) {
        let began = head.as_ref().map_or_else(Instant::now, |head| head.began);
        let ending = if self.gateway.is_demo() && head.is_none() {
            demo::work(&self.worker, &self.call.params, self.rounds.exchanges()).await
        } else {
            Box::pin(self.relay(head)).await
        };
        let Some(outcome) = ending.transpose() else { return };
        measure(&self.gateway, &self.call, began, &outcome);
        // The `map` drops the upstream's message, which may be large, before the write begins. The
        // writes are boxed so that a task does not carry room for them while it waits.
        let stored = match outcome.map(|result| result.text()) {
            Ok(result) => Box::pin(self.worker.complete(result)).await,
            Err(error) => Box::pin(self.worker.fail(error.object().text())).await,
        };
        if let Err(error) = stored {
            tracing::debug!(task = self.worker.claim().task, "the outcome was not stored: {error}");
        }
    }

    /// Calls the upstream until there is a result. `None` means the task was parked or given up.
    async fn relay(&mut self, mut head: Option<Box<Head>>) -> Result<Option<Object>, RpcError> {
        loop {
            let head = match head.take() {
                Some(head) => head,
                None => {
                    let params = self.rounds.params(&self.call.params)?;
                    Head::new(
                        self.gateway
                            .upstream
                            .call(upstream::Request { params, ..self.call.clone() }),
                    )
                }
            };
            let turn = Turn::new(&self.worker, &mut self.rounds, &self.call, self.answer_timeout);
            match turn.run(head).await {
                Ok(Ok(result)) if protocol::is_interim(&result) => {
                    let Next::Park { questions, continuation, delay } =
                        self.rounds.interim(&result)?
                    else {
                        continue;
                    };
                    let park = || self.worker.park(questions.clone(), continuation.text(), delay);
                    Box::pin(persist(park)).await?;
                    return Ok(None);
                }
                Ok(Ok(result)) => return Ok(Some(result)),
                Ok(Err(error)) => {
                    self.rounds.recover(error, is_repeatable(&self.gateway, &self.call))?
                }
                Err(cause) => {
                    _ = Box::pin(self.worker.release(cause)).await;
                    return Ok(None);
                }
            }
        }
    }
}
