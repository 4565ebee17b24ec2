//! One run of a task on this node.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tracing::Instrument;

use super::answers::response;
use super::head::{Head, Place};
use super::turn::Turn;
use crate::shutdown::Shutdown;
use crate::store_errors::persist;
use crate::telemetry;
use crate::tools::Tools;
use crate::upstream::{self, Supervisor};
use crate::wire::{Json, Object, RpcError, protocol};
use mcp_durable::Worker;
use mcp_durable::mcp::{Next, Recovery, Rounds, Safety};

/// How long a tool is kept waiting for a client that has no task to come back to.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);

/// What all of a node's jobs use.
pub struct Surroundings {
    pub upstream: Arc<Supervisor>,
    pub tools: Arc<Tools>,
    /// One for each tool call that the node may run at once, in a task or not.
    pub places: Arc<Semaphore>,
    pub shutdown: Shutdown,
}

pub struct Job {
    surroundings: Arc<Surroundings>,
    worker: Worker,
    call: upstream::Request,
    rounds: Rounds,
    answer_timeout: Option<Duration>,
    /// Keeps the node from leaving while no other node could take the work over.
    _unmovable: Option<TaskTrackerToken>,
}

impl Job {
    pub fn new(
        surroundings: &Arc<Surroundings>,
        worker: Worker,
        mut call: upstream::Request,
        rounds: Rounds,
        may_be_abandoned: bool,
    ) -> Self {
        (call.wants_progress, call.patient) = (true, true);
        // Log lines are dropped inside a task, so none are asked for.
        call.meta.remove(protocol::LOG_LEVEL);
        call.meta.set(protocol::TASK_ID, worker.claim().task.as_str());
        call.meta.set(protocol::ATTEMPT, u64::from(worker.claim().attempt));
        // An idempotent call would fail if no node took it within a minute, so it runs to its end.
        let can_move =
            matches!(surroundings.tools.safety(&call), Safety::ReadOnly | Safety::Repeatable);
        Self {
            _unmovable: (!can_move).then(|| surroundings.shutdown.unmovable.token()),
            answer_timeout: may_be_abandoned.then_some(ANSWER_TIMEOUT),
            surroundings: surroundings.clone(),
            worker,
            call,
            rounds,
        }
    }

    /// Runs until the task ends, parks or is no longer this node's.
    pub async fn run(mut self, head: Option<Box<Head>>) {
        let (worker, tool) = (self.worker.clone(), self.call.tool());
        let name = tool.as_deref().unwrap_or(&self.call.method);
        let span = telemetry::task_span(&worker.claim().task, name, &self.call.trace);
        // Dropping the work cancels the upstream's call.
        tokio::select! {
            biased;
            () = self.work(head).instrument(span) => {}
            _ = worker.stopped() => {}
        }
    }

    async fn work(&mut self, head: Option<Box<Head>>) {
        let began = head.as_ref().map_or_else(Instant::now, |head| head.began);
        let Some(outcome) = Box::pin(self.converse(head)).await.transpose() else { return };
        self.surroundings.tools.measure(&self.call, began, &outcome);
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

    /// Calls the upstream until there is a result. `None` means the task was parked or given back.
    async fn converse(&mut self, mut head: Option<Box<Head>>) -> Result<Option<Object>, RpcError> {
        let place = match &mut head {
            Some(head) => Some(head.place.take()),
            None => self.place().await,
        };
        let Some(_place) = place else {
            _ = Box::pin(self.worker.release("its node is shutting down")).await;
            return Ok(None);
        };
        loop {
            let mut head = match head.take() {
                Some(head) => head,
                None => Head::new(self.surroundings.upstream.call(self.next_request()?), None),
            };
            let turn = Turn::new(&self.worker, &mut self.rounds, &self.call, self.answer_timeout);
            match turn.run(&mut head).await {
                Ok(Ok(result)) if protocol::is_interim(&result) => {
                    let Next::Park { questions, continuation, delay } = self.end_round(&result)?
                    else {
                        continue;
                    };
                    let park = || self.worker.park(questions.clone(), &continuation, delay);
                    Box::pin(persist(park)).await?;
                    return Ok(None);
                }
                Ok(Ok(result)) => return Ok(Some(result)),
                Ok(Err(error)) => self.recover(error)?,
                Err(cause) => {
                    _ = Box::pin(self.worker.release(cause)).await;
                    return Ok(None);
                }
            }
        }
    }

    /// Waits for a place among the node's running calls, unless the node begins to leave.
    async fn place(&self) -> Option<Place> {
        let Surroundings { places, shutdown, .. } = &*self.surroundings;
        if let Ok(place) = places.clone().try_acquire_owned() {
            return Some(Some(place));
        }
        let place = shutdown.leaving.run_until_cancelled(places.clone().acquire_owned());
        Box::pin(place).await.map(Result::ok)
    }

    /// The stored call, with the answers and the state of the last round if there was one.
    fn next_request(&self) -> Result<upstream::Request, RpcError> {
        let mut call = self.call.clone();
        let Some(retry) = self.rounds.retry() else { return Ok(call) };
        call.params.remove("inputResponses");
        call.params.remove("requestState");
        let answers = retry
            .responses
            .iter()
            .map(|(name, stored)| Ok((Json::raw((*name).into()), response((*stored).into())?)));
        let answers: Object = answers.collect::<Result<_, RpcError>>()?;
        if !answers.is_empty() {
            call.params.set("inputResponses", answers);
        }
        if let Some(state) = retry.state {
            call.params.set("requestState", Json::raw(state.into()));
        }
        Ok(call)
    }

    fn end_round(&mut self, interim: &Object) -> Result<Next, RpcError> {
        let requests = interim.object("inputRequests").unwrap_or_default();
        let members: Vec<_> = requests.members().collect();
        let requests: Vec<_> = members.iter().map(|(name, it)| (name.text(), it.text())).collect();
        Ok(self.rounds.interim(&requests, interim.get("requestState").map(Json::text))?)
    }

    /// Succeeds if the call is to start over. Otherwise it gives the error that the task fails with.
    fn recover(&mut self, error: RpcError) -> Result<(), RpcError> {
        match self.rounds.recover(error.code(), self.surroundings.tools.safety(&self.call))? {
            Recovery::StartOver => Ok(()),
            Recovery::Fail { advice: None } => Err(error),
            Recovery::Fail { advice: Some(advice) } => {
                let message = format!("{error} ({advice})");
                Err(error.with("message", message.as_str()))
            }
        }
    }
}
