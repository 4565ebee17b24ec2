//! Waiting on a task for a client that cannot poll it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use tokio_util::task::TaskTracker;

use crate::request::{Asker, Outlet, Request};
use crate::store_errors::RETRY;
use crate::wire::{Json, Object, Outcome, RpcError};
use mcp_durable::{Changes, Status, Store, Task};

/// A task that its owner has not been told of. Unless it is kept, it goes when its request does,
/// and that stops its tool.
pub struct Unannounced {
    /// What deletes the task, until it is kept.
    cleanup: Option<(Store, TaskTracker)>,
    owner: Arc<str>,
    id: String,
}

impl Unannounced {
    pub fn new(store: &Store, tracker: &TaskTracker, owner: &Arc<str>, id: String) -> Self {
        Self { cleanup: Some((store.clone(), tracker.clone())), owner: owner.clone(), id }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn keep(mut self) {
        self.cleanup = None;
    }
}

impl Drop for Unannounced {
    fn drop(&mut self) {
        let Some((store, tracker)) = self.cleanup.take() else { return };
        let (owner, id) = (self.owner.clone(), self.id.clone());
        tracker.spawn(async move { store.delete(&owner, &id).await });
    }
}

/// Passes a task's status messages to a client as progress.
pub struct Follower<'a> {
    request: &'a Request,
    outlet: &'a Outlet,
    changes: Changes,
    progress: f64,
    message: Option<String>,
    /// The keys of the questions that the client has been sent.
    asked: HashSet<String>,
}

impl<'a> Follower<'a> {
    pub fn new(
        store: &Store,
        request: &'a Request,
        task: &str,
        outlet: &'a Outlet,
        progress: f64,
    ) -> Self {
        let changes = store.watch(&request.owner, task);
        Self { request, outlet, changes, progress, message: None, asked: HashSet::new() }
    }

    /// The task once it has ended or has questions, or as it stands at the deadline.
    pub async fn until_needed(&mut self, deadline: Option<Instant>) -> Result<Task, RpcError> {
        let mut latest = None;
        loop {
            let next = match deadline {
                Some(deadline) if latest.is_some() => {
                    let next = tokio::time::timeout_at(deadline.into(), self.changes.next());
                    let Ok(next) = next.await else { break };
                    next
                }
                _ => self.changes.next().await,
            };
            let overdue = deadline.is_some_and(|deadline| deadline < Instant::now());
            match next {
                Ok(Some(task)) if task.status == Status::Working => {
                    self.report(&task).await;
                    latest = Some(task);
                }
                Ok(Some(task)) => return Ok(task),
                Ok(None) => break,
                Err(error) if error.is_retryable() && !overdue => tokio::time::sleep(RETRY).await,
                Err(error) => return latest.filter(|_| error.is_retryable()).ok_or(error.into()),
            }
        }
        latest.ok_or_else(|| RpcError::internal("the task has already ended"))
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

    /// Sends the client the questions it has not had yet.
    pub async fn ask(&mut self, asker: &dyn Asker, task: &Task) {
        for question in &task.questions {
            if self.asked.insert(question.key.clone()) {
                self.outlet.send(asker.message(&task.id, question)).await;
            }
        }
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
