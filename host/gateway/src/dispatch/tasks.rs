//! The tasks extension: `tasks/get`, `tasks/update` and `tasks/cancel`.

use std::borrow::Cow;

use super::fetch;
use crate::request::{Outlet, Request};
use crate::runner::Runner;
use crate::wire::{Json, Object, Outcome, RpcError, protocol};
use mcp_durable::{Answer, Status, Store, Task, mcp};

fn task_id(request: &Request) -> Result<Cow<'_, str>, RpcError> {
    if request.has_tasks { request.required("taskId") } else { Err(mcp::tasks_required().into()) }
}

pub async fn get(store: &Store, request: &Request, outlet: &Outlet) -> Outcome {
    let task = fetch::get(store, &request.owner, &task_id(request)?, outlet).await?;
    Ok(detailed(protocol::complete(), task))
}

pub async fn update(store: &Store, request: &Request) -> Outcome {
    let id = task_id(request)?;
    let answers = answers(request.call.params.get("inputResponses"))?;
    store.answer(&request.owner, &id, answers).await?;
    Ok(protocol::complete())
}

pub async fn cancel(runner: &Runner, request: &Request) -> Outcome {
    runner.cancel(&request.owner, &task_id(request)?).await?;
    Ok(protocol::complete())
}

/// Stores the `inputResponses` that a retried call brings for its task, if it has any.
pub async fn store_responses(store: &Store, request: &Request, task: &str) -> Result<(), RpcError> {
    let answers = answers(request.call.params.get("inputResponses").or(Some(&protocol::EMPTY)))?;
    if !answers.is_empty() {
        store.answer(&request.owner, task, answers).await?;
    }
    Ok(())
}

/// Reads `inputResponses`. A key that is not valid text was never asked, and so is ignored.
pub fn answers(responses: Option<&Json>) -> Result<Vec<Answer>, RpcError> {
    let malformed = || RpcError::invalid_params("inputResponses must be an object");
    let responses = responses.and_then(Json::object).ok_or_else(malformed)?;
    let answer = |(key, response): (Json, &Json)| Some(Answer::new(key.string()?, response.text()));
    Ok(responses.members().filter_map(answer).collect())
}

/// The result that tells a client its call is now a task.
pub fn created(task: &Task) -> Object {
    summary(Object::new().with("resultType", Json::literal(r#""task""#)), task)
}

/// Adds a task's fields, with its questions or its outcome.
pub fn detailed(object: Object, task: Task) -> Object {
    let object = summary(object, &task);
    match (task.status, task.outcome) {
        (Status::InputRequired, _) => object.with("inputRequests", questions(task.questions)),
        (Status::Completed, Some(result)) => object.with("result", Json::raw(result)),
        (Status::Failed, Some(error)) => object.with("error", Json::raw(error)),
        _ => object,
    }
}

pub fn questions(questions: Vec<mcp_durable::Question>) -> Object {
    questions.into_iter().map(|it| (it.key.as_str().into(), Json::raw(it.request))).collect()
}

fn summary(object: Object, task: &Task) -> Object {
    let mut object = object.with("taskId", task.id.as_str()).with("status", task.status.as_str());
    if let Some(message) = &task.message {
        object = object.with("statusMessage", message.as_str());
    }
    object
        .with("createdAt", timestamp(task.created_at))
        .with("lastUpdatedAt", timestamp(task.updated_at))
        .with("ttlMs", task.ttl_ms.map_or(Json::literal("null"), Json::from))
        .with("pollIntervalMs", task.poll_interval_ms)
}

pub fn timestamp(milliseconds: u64) -> Json {
    let time =
        jiff::Timestamp::from_millisecond(milliseconds as i64).unwrap_or(jiff::Timestamp::MAX);
    Json::raw(format!("\"{time:.3}\""))
}
