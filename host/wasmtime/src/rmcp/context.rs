//! What a running tool can do with its task.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, InputRequest, InputRequests};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::wire::{from_json, internal, to_json};
use crate::handles::Handles;
use crate::mcp::{self, Rounds, Steps};
use crate::trace::TraceContext;
use crate::{Exchange, StopReason, Ttl, Worker};

/// How one run of a tool ends: from a `CallToolResult`, or from [`TaskContext::park`].
#[must_use]
pub struct Outcome(pub(super) Ending);

pub(super) enum Ending {
    Result(CallToolResult),
    /// Each question is the tool's key for it and its request, both as JSON.
    Park {
        questions: Vec<(String, String)>,
        state: String,
        delay: Option<Duration>,
    },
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
    /// The client's, as JSON.
    pub capabilities: String,
    pub trace: TraceContext,
    pub rounds: Mutex<Rounds>,
    pub steps: Steps,
}

impl Running {
    pub fn rounds(&self) -> MutexGuard<'_, Rounds> {
        self.rounds.lock().unwrap_or_else(PoisonError::into_inner)
    }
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
        Ok(self.0.steps.extend(ttl.into()).await?)
    }

    /// Resolves when the task is cancelled, expires or moves to another node. The tool's future is
    /// dropped at that moment, so this is for work that it has started elsewhere.
    pub async fn stopped(&self) -> StopReason {
        self.0.worker.stopped().await
    }

    /// Runs `work` and stores its result as JSON, or its error. A later run of the task gets that
    /// back without running it. Each step and sleep of a task needs a name of its own.
    ///
    /// If the node dies inside the step, the next run repeats it.
    pub async fn step<T, Work>(
        &self,
        name: &str,
        work: impl FnOnce() -> Work,
    ) -> Result<T, ErrorData>
    where
        T: Serialize + DeserializeOwned,
        Work: Future<Output = Result<T, ErrorData>>,
    {
        self.run_step(name, false, async { to_json(&work().await?) }).await
    }

    /// Like [`step`](Self::step), for work that is not safe to repeat. If the node dies inside it,
    /// the task fails and names it.
    pub async fn step_once<T, Work>(
        &self,
        name: &str,
        work: impl FnOnce() -> Work,
    ) -> Result<T, ErrorData>
    where
        T: Serialize + DeserializeOwned,
        Work: Future<Output = Result<T, ErrorData>>,
    {
        self.run_step(name, true, async { to_json(&work().await?) }).await
    }

    /// Waits for this long, counted from the first run that came here. A
    /// [resumable](super::TaskTool::resumable) tool holds no node meanwhile.
    pub async fn sleep(&self, name: &str, length: Duration) -> Result<(), ErrorData> {
        Ok(self.0.steps.sleep(name, length).await?)
    }

    /// Asks the owner and waits. A [resumable](super::TaskTool::resumable) tool holds no node
    /// meanwhile. `Response` is the request's result type, such as `ElicitResult`.
    ///
    /// The same request under the same key gets the earlier answer, after a park too. A tool that
    /// starts over because its node died asks again, unless it is read-only or resumable.
    pub async fn ask<Response: DeserializeOwned>(
        &self,
        key: impl Into<String>,
        request: InputRequest,
    ) -> Result<Response, ErrorData> {
        let key = key.into();
        let (name, request) = self.question(&key, &request)?;
        self.0.steps.check_may_ask()?;
        let is_given = |it: &Exchange| it.response.is_some() && !self.0.steps.is_asking(&it.key);
        if self.exchange(&name).is_some_and(|it| it.request == request && is_given(&it)) {
            return self.answer(&key);
        }
        let question = self.0.rounds().question(&name, &request)?;
        let earlier = self.0.rounds().exchange(&question.key).and_then(|it| it.response.clone());
        let answer = self.0.steps.ask(question, earlier).await?;
        let response = response(&key, &answer.response);
        self.0.rounds().answered(answer);
        response
    }

    /// An outcome that leaves the task with no node until every question is answered. The tool then
    /// runs again on some node, with the [`continuation`](Self::continuation) and each
    /// [`answer`](Self::answer).
    pub fn park(
        &self,
        questions: InputRequests,
        continuation: &impl Serialize,
    ) -> Result<Outcome, ErrorData> {
        let questions = questions.iter().map(|(key, request)| self.question(key, request));
        let questions = questions.collect::<Result<_, _>>()?;
        Ok(Outcome(Ending::Park { questions, state: to_json(continuation)?, delay: None }))
    }

    /// Like [`park`](Self::park), for a length of time.
    pub fn park_for(
        &self,
        delay: Duration,
        continuation: &impl Serialize,
    ) -> Result<Outcome, ErrorData> {
        let state = to_json(continuation)?;
        Ok(Outcome(Ending::Park { questions: Vec::new(), state, delay: Some(delay) }))
    }

    /// What the task was last parked with. `None` if it never was.
    pub fn continuation<T: DeserializeOwned>(&self) -> Result<Option<T>, ErrorData> {
        self.0.rounds().retry().map(|retry| from_json(retry.state.unwrap_or("null"))).transpose()
    }

    /// The answer to the latest question that was asked under this key.
    pub fn answer<Response: DeserializeOwned>(&self, key: &str) -> Result<Response, ErrorData> {
        let json = self.exchange(&to_json(&key)?).and_then(|exchange| exchange.response);
        response(key, &json.ok_or_else(|| internal(format!("{key:?} has no answer")))?)
    }

    async fn run_step<T: DeserializeOwned>(
        &self,
        name: &str,
        once: bool,
        work: impl Future<Output = Result<String, ErrorData>>,
    ) -> Result<T, ErrorData> {
        // The first run reads the value back too, so that it sees just what a replay will.
        from_json(&self.0.steps.step(name, once, async { Ok(work.await?) }).await?)
    }

    fn exchange(&self, name: &str) -> Option<Exchange> {
        let rounds = self.0.rounds();
        rounds.exchange(rounds.named(name)?).cloned()
    }

    fn question(&self, key: &str, request: &InputRequest) -> Result<(String, String), ErrorData> {
        let request = to_json(request)?;
        mcp::check_question(&request, &self.0.capabilities)?;
        Ok((to_json(&key)?, request))
    }
}

fn response<Response: DeserializeOwned>(key: &str, json: &str) -> Result<Response, ErrorData> {
    serde_json::from_str(json).map_err(|cause| {
        ErrorData::invalid_params(format!("the answer to {key:?} does not fit: {cause}"), None)
    })
}
