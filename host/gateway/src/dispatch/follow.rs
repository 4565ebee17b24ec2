//! Waiting on a task for a client that cannot poll it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::fetch;
use crate::request::{Outlet, Request};
use crate::store_errors::RETRY;
use crate::wire::{Json, Object, Outcome, RpcError};
use mcp_durable::{Changes, Question, Status, Store, Task, mcp};

/// How long a tool gets to use an answer, even if the person took the whole wait to give it.
const AFTER_ANSWER: Duration = Duration::from_millis(500);

/// Passes a task's status messages to a client as progress, and its questions as requests if the
/// client takes those.
pub struct Follower<'a> {
    store: &'a Store,
    request: &'a Request,
    outlet: &'a Outlet,
    changes: Changes,
    /// What the client itself declares, which may be less than the upstream is told.
    pub capabilities: Object,
    /// The last progress value that the client was sent.
    pub progress: f64,
    message: Option<String>,
    /// For each question that the client is showing, its key and the message that withdraws it.
    shown: HashMap<String, String>,
}

impl<'a> Follower<'a> {
    pub fn new(store: &'a Store, request: &'a Request, task: &str, outlet: &'a Outlet) -> Self {
        Self {
            store,
            request,
            outlet,
            changes: store.watch(&request.owner, task),
            capabilities: request.call.capabilities(),
            progress: 0.0,
            message: None,
            shown: HashMap::new(),
        }
    }

    /// Gives the task once it has ended or has questions that must go in a reply, or as it stands
    /// when the wait is over. The wait does not end while the client is showing a question.
    pub async fn follow(&mut self, wait: Option<Duration>) -> Result<Task, RpcError> {
        let mut deadline = wait.map(|wait| Instant::now() + wait);
        let mut latest = None;
        loop {
            let next = match deadline.filter(|_| latest.is_some() && self.shown.is_empty()) {
                Some(deadline) => {
                    let next = tokio::time::timeout_at(
                        deadline.into(),
                        fetch::next(&mut self.changes, self.outlet),
                    );
                    let Ok(next) = next.await else { break };
                    next
                }
                None => fetch::next(&mut self.changes, self.outlet).await,
            };
            let overdue = deadline.is_some_and(|deadline| deadline < Instant::now());
            let task = match next {
                Ok(Some(task)) => task,
                Ok(None) => break,
                Err(error) if error.is_retryable() && !overdue => {
                    tokio::time::sleep(RETRY).await;
                    continue;
                }
                Err(error) => {
                    return latest.filter(|_| error.is_retryable()).ok_or_else(|| error.into());
                }
            };
            if !self.shown.is_empty() {
                Box::pin(self.forget_closed(&task)).await;
                deadline = deadline.map(|it| it.max(Instant::now() + AFTER_ANSWER));
            }
            self.show(&task).await;
            match task.status {
                Status::Working => self.report(&task).await,
                Status::InputRequired if !self.shown.is_empty() => {}
                _ => return Ok(task),
            }
            latest = Some(task);
        }
        latest.ok_or_else(|| RpcError::internal("the task has already ended"))
    }

    /// Refuses a question that this client cannot be asked.
    pub fn check(&self, question: &Question) -> Result<(), RpcError> {
        Ok(mcp::check_question(&question.request, &self.capabilities.text())?)
    }

    /// An `input_required` result with the task's questions that the client can be asked, if any.
    pub fn interim(&self, task: &Task) -> Option<Object> {
        let answerable = task.questions.iter().filter(|it| self.check(it).is_ok());
        let questions = super::tasks::questions(answerable.cloned().collect());
        let result = Object::new().with("resultType", "input_required");
        (!questions.is_empty()).then(|| result.with("inputRequests", questions))
    }

    async fn report(&mut self, task: &Task) {
        let (Some(token), Some(message)) = (&self.request.progress_token, &task.message) else {
            return;
        };
        if self.message.replace(message.clone()).as_ref() != Some(message) {
            self.progress += 1.0;
            let params = Object::new()
                .with("progressToken", token.clone())
                .with("progress", Json::encode(&self.progress))
                .with("message", message.as_str());
            self.outlet.notify("notifications/progress", &params).await;
        }
    }

    /// Sends the client the questions that it has not had yet.
    async fn show(&mut self, task: &Task) {
        let Some(asker) = &self.request.asker else { return };
        for question in &task.questions {
            if !self.shown.contains_key(&question.key) && self.check(question).is_ok() {
                let asking = asker.ask(&task.id, question);
                self.shown.insert(question.key.clone(), asking.withdrawal);
                self.outlet.send(asking.message).await;
            }
        }
    }

    /// Notes the questions that have closed, and withdraws those that got no answer.
    async fn forget_closed(&mut self, task: &Task) {
        let is_open = |key: &String| task.questions.iter().any(|it| it.key == *key);
        let closed: Vec<_> = self.shown.extract_if(|key, _| !is_open(key)).collect();
        if closed.is_empty() {
            return;
        }
        let Ok(detail) = self.store.operator().show(&task.id).await else { return };
        for (key, withdrawal) in closed {
            let exchange = detail.exchanges.iter().find(|it| it.key == key);
            if exchange.and_then(|it| it.response.as_deref()).is_none_or(|it| it == mcp::WITHDRAWN)
            {
                self.outlet.send(withdrawal).await;
            }
        }
    }
}

/// The next request that waits for the task asks again, so the client should close these questions.
impl Drop for Follower<'_> {
    fn drop(&mut self) {
        self.shown.drain().for_each(|(_, withdrawal)| self.outlet.send_if_room(withdrawal));
    }
}

/// What a finished task's request would have returned.
pub fn outcome(task: Task) -> Outcome {
    match (task.status, task.outcome.map(Json::raw)) {
        (Status::Completed, Some(result)) => {
            result.object().ok_or_else(|| RpcError::internal("the task's result is not an object"))
        }
        (Status::Failed, Some(error)) => Err(RpcError::relayed(&error)),
        _ => Err(RpcError::internal("the call was cancelled")),
    }
}
