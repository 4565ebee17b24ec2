//! Converts the store's values and errors to rmcp's.

use rmcp::ErrorData;
use rmcp::model::{self, DetailedTask, TaskPayload, TaskStatus};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::handles::HandleError;
use crate::mcp::{self, RpcError};
use crate::{Answer, Error, Question, Status, Task};

impl From<RpcError> for ErrorData {
    fn from(RpcError { code, message, data }: RpcError) -> Self {
        let data = data.and_then(|data| serde_json::from_str(&data).ok());
        Self::new(model::ErrorCode(code), message, data)
    }
}

impl From<ErrorData> for RpcError {
    fn from(error: ErrorData) -> Self {
        let data = error.data.map(|data| data.to_string());
        Self { code: error.code.0, message: error.message.into(), data }
    }
}

/// A refusal of the caller's input is -32602, and any other failure is -32603. What the database
/// said goes to the log.
impl From<Error> for ErrorData {
    fn from(error: Error) -> Self {
        mcp::store_error(&error).into()
    }
}

/// A handle that is refused is -32602.
impl From<HandleError> for ErrorData {
    fn from(error: HandleError) -> Self {
        mcp::handle_error("handle", error).into()
    }
}

pub(super) fn internal(error: impl ToString) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}

pub(super) fn to_json(value: &impl Serialize) -> Result<String, ErrorData> {
    serde_json::to_string(value).map_err(internal)
}

pub(super) fn from_json<T: DeserializeOwned>(json: &str) -> Result<T, ErrorData> {
    serde_json::from_str(json).map_err(internal)
}

pub(super) fn outcome<T: DeserializeOwned>(task: &Task) -> Result<T, ErrorData> {
    from_json(task.outcome.as_deref().unwrap_or_default())
}

pub(super) fn answers(responses: model::InputResponses) -> Result<Vec<Answer>, ErrorData> {
    let answer = |(key, response): (String, serde_json::Value)| {
        if !response.is_object() {
            let message = format!("the response to {key:?} must be a result object");
            return Err(ErrorData::invalid_params(message, None));
        }
        Ok(Answer::new(key, response.to_string()))
    };
    responses.into_iter().map(answer).collect()
}

pub(super) fn questions(task: &Task) -> Result<model::InputRequests, ErrorData> {
    let request = |question: &Question| Ok((question.key.clone(), from_json(&question.request)?));
    task.questions.iter().map(request).collect()
}

pub(super) fn detailed(task: Task) -> Result<DetailedTask, ErrorData> {
    let payload = match task.status {
        Status::Working => TaskPayload::Working,
        Status::InputRequired => TaskPayload::InputRequired { input_requests: questions(&task)? },
        Status::Completed => TaskPayload::Completed { result: outcome(&task)? },
        Status::Failed => TaskPayload::Failed { error: outcome(&task)? },
        Status::Cancelled => TaskPayload::Cancelled,
    };
    let time = |timestamp: u64| {
        let time = jiff::Timestamp::from_millisecond(timestamp as i64).map_err(internal)?;
        Ok::<_, ErrorData>(time.to_string())
    };
    let (created, updated) = (time(task.created_at)?, time(task.updated_at)?);
    let mut summary = model::Task::new(task.id, TaskStatus::Working, created, updated);
    summary.status_message = task.message;
    summary.ttl_ms = task.ttl_ms;
    summary.poll_interval_ms = Some(task.poll_interval_ms);
    Ok(DetailedTask::new(summary, payload))
}
