//! One run of a task on this node.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::head::Head;
use super::rounds::{Next, Rounds};
use super::turn::Turn;
use crate::store_errors::persist;
use crate::telemetry;
use crate::tools::Tools;
use crate::upstream::{self, Supervisor};
use crate::wire::{Object, RpcError, protocol};
use mcp_durable::Worker;

pub struct Job {
    pub upstream: Arc<Supervisor>,
    pub tools: Arc<Tools>,
    pub worker: Worker,
    pub call: upstream::Request,
    pub rounds: Rounds,
    pub answer_timeout: Option<Duration>,
}

impl Job {
    pub fn spawn(mut self, tracker: &TaskTracker, head: Option<Box<Head>>) {
        (self.call.wants_progress, self.call.patient) = (true, true);
        // Log lines are dropped inside a task, so none are asked for.
        self.call.meta.remove(protocol::LOG_LEVEL);
        let (worker, tool) = (self.worker.clone(), self.call.tool());
        let span = telemetry::task_span(
            &worker.claim().task,
            tool.as_deref().unwrap_or(&self.call.method),
            &self.call.trace,
        );
        tracker.spawn(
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
        let ending = Box::pin(self.relay(head)).await;
        let Some(outcome) = ending.transpose() else { return };
        self.tools.measure(&self.call, began, &outcome);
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
                    Head::new(self.upstream.call(upstream::Request { params, ..self.call.clone() }))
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
                    self.rounds.recover(error, self.tools.is_repeatable(&self.call))?
                }
                Err(cause) => {
                    _ = Box::pin(self.worker.release(cause)).await;
                    return Ok(None);
                }
            }
        }
    }
}
