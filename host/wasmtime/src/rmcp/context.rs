//! What a running tool can do with its task.

use std::sync::Arc;
use std::time::Duration;

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ClientCapabilities, InputRequest, InputRequests};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::wire::{from_json, to_json};
use crate::handles::Handles;
use crate::trace::TraceContext;
use crate::{Exchange, Question, StopReason, Ttl, Worker};

/// How one run of a tool ends: from a `CallToolResult`, or from [`TaskContext::park`].
#[must_use]
pub struct Outcome(pub(super) Ending);

pub(super) enum Ending {
    Result(CallToolResult),
    Park { questions: Vec<Question>, continuation: String, delay: Duration },
}

impl From<CallToolResult> for Outcome {
    fn from(result: CallToolResult) -> Self {
        Self(Ending::Result(result))
    }
}

/// A running tool's task. Clones share it.
#[derive(Clone)]
pub struct TaskContext(pub(super) Arc<Running>);

pub(super) struct Running {
    pub worker: Worker,
    pub handles: Handles,
    pub owner: String,
    pub capabilities: ClientCapabilities,
    pub trace: TraceContext,
    pub continuation: Option<String>,
    pub exchanges: Vec<Exchange>,
}

impl TaskContext {
    /// The task's id, which stays the same across reruns: a good idempotency key for side effects.
    pub fn id(&self) -> &str {
        &self.0.worker.claim().task
    }

    /// Who the task belongs to.
    pub fn owner(&self) -> &str {
        &self.0.owner
    }

    /// The trace context of the original call.
    pub fn trace(&self) -> &TraceContext {
        &self.0.trace
    }

    /// The store's handles.
    pub fn handles(&self) -> &Handles {
        &self.0.handles
    }

    /// Sets the status message. While the database is away it is skipped, so the tool goes on.
    pub async fn set_message(&self, message: impl Into<String>) -> Result<(), ErrorData> {
        match self.0.worker.set_message(message).await {
            Err(error) if !error.is_retryable() => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Raises the time to live, counted from the task's creation.
    pub async fn extend(&self, ttl: impl Into<Ttl>) -> Result<(), ErrorData> {
        Ok(self.0.worker.extend(ttl).await?)
    }

    /// Resolves when the task is cancelled, expires or moves to another node. The tool's future is
    /// dropped at that moment, so this is for work that it has started elsewhere.
    pub async fn stopped(&self) -> StopReason {
        self.0.worker.stopped().await
    }

    /// Asks the owner and waits, holding this node. A rerun that asks the same again gets the
    /// earlier answer. `Response` is the request's result type, such as `ElicitResult`.
    pub async fn ask<Response: DeserializeOwned>(
        &self,
        key: impl Into<String>,
        request: InputRequest,
    ) -> Result<Response, ErrorData> {
        let answers = self.0.worker.ask(vec![self.question(key.into(), &request)?]).await?;
        response(&answers[0].key, &answers[0].response)
    }

    /// An outcome that leaves the task with no node until every question is answered. The tool then
    /// runs again on some node, with the [`continuation`](Self::continuation) and each
    /// [`answer`](Self::answer).
    pub fn park(
        &self,
        questions: InputRequests,
        continuation: &impl Serialize,
    ) -> Result<Outcome, ErrorData> {
        let questions = questions.into_iter().map(|(key, request)| self.question(key, &request));
        parked(questions.collect::<Result<_, _>>()?, continuation, Duration::ZERO)
    }

    /// Like [`park`](Self::park), for a length of time.
    pub fn park_for(
        &self,
        delay: Duration,
        continuation: &impl Serialize,
    ) -> Result<Outcome, ErrorData> {
        parked(Vec::new(), continuation, delay)
    }

    /// What the task was last parked with. `None` if it never was.
    pub fn continuation<T: DeserializeOwned>(&self) -> Result<Option<T>, ErrorData> {
        self.0.continuation.as_deref().map(from_json).transpose()
    }

    /// The answer to a question of an earlier run.
    pub fn answer<Response: DeserializeOwned>(&self, key: &str) -> Result<Response, ErrorData> {
        let exchange = self.0.exchanges.iter().find(|exchange| exchange.key == key);
        match exchange.and_then(|exchange| exchange.response.as_deref()) {
            Some(json) => response(key, json),
            None => Err(ErrorData::internal_error(format!("{key:?} has no answer"), None)),
        }
    }

    /// MCP forbids a question of a kind that the client has not declared.
    #[allow(deprecated, reason = "sampling and roots can still be asked for")]
    fn question(&self, key: String, request: &InputRequest) -> Result<Question, ErrorData> {
        let (declared, mut needed) = (&self.0.capabilities, ClientCapabilities::default());
        match request {
            InputRequest::Elicitation(_) if declared.elicitation.is_none() => {
                needed.elicitation = Some(Default::default());
            }
            InputRequest::CreateMessage(_) if declared.sampling.is_none() => {
                needed.sampling = Some(Default::default());
            }
            InputRequest::ListRoots(_) if declared.roots.is_none() => {
                needed.roots = Some(Default::default());
            }
            _ => return Ok(Question::new(key, to_json(request)?)),
        }
        Err(ErrorData::missing_required_client_capability(needed))
    }
}

fn parked(
    questions: Vec<Question>,
    continuation: &impl Serialize,
    delay: Duration,
) -> Result<Outcome, ErrorData> {
    Ok(Outcome(Ending::Park { questions, continuation: to_json(continuation)?, delay }))
}

fn response<Response: DeserializeOwned>(key: &str, json: &str) -> Result<Response, ErrorData> {
    serde_json::from_str(json).map_err(|cause| {
        ErrorData::invalid_params(format!("the answer to {key:?} does not fit: {cause}"), None)
    })
}
