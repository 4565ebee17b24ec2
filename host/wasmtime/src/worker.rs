//! The side of a task that does the work.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{SetOnce, mpsc};

use crate::bindings::calls::{DeferArgs, Operation, Output, ParkArgs, StepArgs};
use crate::driver::{Link, output};
use crate::values::milliseconds;
use crate::{Answer, Claim, Detail, Question, Result, StopReason, Ttl};

/// The right to write to one attempt of a task. Clones share it.
///
/// If the last clone of a held task's worker is dropped before the task ends, by a panic say, the
/// task is settled as if its node had died.
#[derive(Clone)]
pub struct Worker(Arc<ClaimGuard>);

struct ClaimGuard {
    link: Link,
    claim: Claim,
    /// Only a held task has one.
    stop: Option<Arc<SetOnce<StopReason>>>,
}

impl Drop for ClaimGuard {
    fn drop(&mut self) {
        if self.stop.as_ref().is_some_and(|stop| !stop.initialized()) {
            self.link.worker_dropped(self.claim.clone());
        }
    }
}

impl Worker {
    pub(crate) fn held(link: Link, claim: Claim, stop: Arc<SetOnce<StopReason>>) -> Self {
        Self(Arc::new(ClaimGuard { link, claim, stop: Some(stop) }))
    }

    pub(crate) fn detached(link: Link, claim: Claim) -> Self {
        Self(Arc::new(ClaimGuard { link, claim, stop: None }))
    }

    /// The task and attempt. Keep a detached task's claim to finish it later, through
    /// [`Store::worker`](crate::Store::worker).
    pub fn claim(&self) -> &Claim {
        &self.0.claim
    }

    /// Resolves when a held task's claim ends, for whatever reason. Race the work against it. It
    /// never resolves for a detached task.
    pub async fn stopped(&self) -> StopReason {
        match &self.0.stop {
            Some(stop) => *stop.wait().await,
            None => std::future::pending().await,
        }
    }

    /// Sets the status message.
    pub async fn set_message(&self, message: impl Into<String>) -> Result<()> {
        self.0.link.run(Operation::SetMessage(self.with(message.into()))).await
    }

    /// Asks the owner, and waits for every answer. Asking the same request under the same key
    /// again, as a rerun does, finds the earlier question and its answer.
    pub async fn ask(&self, questions: Vec<Question>) -> Result<Vec<Answer>> {
        output!(self.0.link.wait(Operation::Ask(self.with(questions))).await?, Answers)
    }

    /// Ends this claim and leaves the task with no node. Once every question is answered, or after
    /// `delay` if there are none, one node of the service gets it as a [`Run`] with the JSON
    /// `continuation`.
    pub async fn park(
        &self,
        questions: Vec<Question>,
        continuation: impl Into<String>,
        delay: Duration,
    ) -> Result<()> {
        let (claim, continuation) = self.with(continuation.into());
        let arguments = ParkArgs { claim, questions, continuation, delay_ms: milliseconds(delay) };
        self.0.link.run(Operation::Park(arguments)).await
    }

    /// Raises the time to live, counted from the task's creation. It never shortens it.
    pub async fn extend(&self, ttl: impl Into<Ttl>) -> Result<()> {
        self.0.link.run(Operation::Extend(self.with(ttl.into()))).await
    }

    /// Stores a JSON result. For a held task this outlasts a database outage. A result that cannot
    /// be stored fails the task, naming the cause.
    pub async fn complete(&self, result: impl Into<String>) -> Result<()> {
        self.finish(Operation::Complete, result.into()).await
    }

    /// Stores a JSON-RPC error object, as [`complete`](Self::complete) stores a result.
    pub async fn fail(&self, error: impl Into<String>) -> Result<()> {
        self.finish(Operation::Fail, error.into()).await
    }

    /// Gives the task up as if its node had died: it runs again if it is repeatable, and otherwise
    /// fails with the cause, such as "its upstream crashed".
    pub async fn release(&self, cause: impl Into<String>) -> Result<()> {
        self.0.link.run(Operation::Release(self.with(cause.into()))).await
    }

    /// Like [`release`](Self::release), for a loss that was not the task's doing. It costs no attempt.
    pub async fn hand_over(&self, cause: impl Into<String>) -> Result<()> {
        self.0.link.run(Operation::HandOver(self.with(cause.into()))).await
    }

    /// Fails the task as interrupted, with this message.
    pub async fn give_up(&self, message: impl Into<String>) -> Result<()> {
        self.0.link.run(Operation::GiveUp(self.with(message.into()))).await
    }

    /// Puts back a task whose work has not started, with `reason` as its status message. It costs no
    /// attempt, and suits any tool. The task waits for `not_before` and a back-off that grows each
    /// time, except that `Some(Duration::ZERO)` makes it ready at once.
    pub async fn defer(
        &self,
        reason: impl Into<String>,
        not_before: Option<Duration>,
    ) -> Result<()> {
        let (claim, reason) = self.with(reason.into());
        let arguments = DeferArgs { claim, reason, not_before_ms: not_before.map(milliseconds) };
        self.0.link.run(Operation::Defer(arguments)).await
    }

    /// Stores a JSON continuation and goes on. From here the task runs again after any loss, with
    /// this continuation.
    pub async fn checkpoint(&self, continuation: impl Into<String>) -> Result<()> {
        self.0.link.run(Operation::Checkpoint(self.with(continuation.into()))).await
    }

    /// Marks a step that is unsafe to repeat as begun. If the task is lost before
    /// [`finish_step`](Self::finish_step), it fails, naming the step.
    pub async fn begin_step(&self, name: impl Into<String>) -> Result<()> {
        self.save_step(name.into(), None).await
    }

    /// Stores a step's JSON result, which later runs find in [`Detail::steps`]. The first stands.
    pub async fn finish_step(
        &self,
        name: impl Into<String>,
        result: impl Into<String>,
    ) -> Result<()> {
        self.save_step(name.into(), Some(result.into())).await
    }

    async fn save_step(&self, name: String, result: Option<String>) -> Result<()> {
        let _room = self.0.link.room_for(result.as_ref().map_or(0, String::len)).await;
        let (claim, name) = self.with(name);
        self.0.link.run(Operation::SaveStep(StepArgs { claim, name, result })).await
    }

    async fn finish(
        &self,
        operation: fn((Claim, String)) -> Operation,
        json: String,
    ) -> Result<()> {
        let _room = self.0.link.room_for(json.len()).await;
        self.0.link.run(operation(self.with(json))).await
    }

    fn with<T>(&self, argument: T) -> (Claim, T) {
        (self.0.claim.clone(), argument)
    }
}

/// A task that this node has taken and must run.
pub struct Run {
    /// The task, with its call, its continuation if it was parked, and all answers so far.
    pub detail: Detail,
    /// The right to work on it.
    pub worker: Worker,
}

/// The tasks that a node takes, from [`Store::accept`](crate::Store::accept). Dropping it stops the
/// node from taking more.
pub struct Runs(mpsc::UnboundedReceiver<Run>);

impl Runs {
    pub(crate) fn new(receiver: mpsc::UnboundedReceiver<Run>) -> Self {
        Self(receiver)
    }

    /// The next task, or `None` once the node has stopped accepting. Safe to cancel.
    pub async fn next(&mut self) -> Option<Run> {
        self.0.recv().await
    }
}
