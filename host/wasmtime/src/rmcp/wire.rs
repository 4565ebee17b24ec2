//! Converts the store's values and errors to rmcp's.

use rmcp::ErrorData;
use rmcp::model::{self, DetailedTask, TaskPayload, TaskStatus};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::handles::HandleError;
use crate::{Error, ErrorKind, Question, Status, Task};

/// A refusal of the caller's input is -32602, and any other failure is -32603.
impl From<Error> for ErrorData {
    fn from(error: Error) -> Self {
        use ErrorKind::{Conflict, Invalid, Limit, NotFound};
        match error.kind() {
            NotFound | Invalid | Limit | Conflict => Self::invalid_params(error.to_string(), None),
            _ => internal(error),
        }
    }
}

/// A handle that is refused is -32602.
impl From<HandleError> for ErrorData {
    fn from(error: HandleError) -> Self {
        match error {
            HandleError::Store(error) => error.into(),
            refusal => Self::invalid_params(refusal.to_string(), None),
        }
    }
}

fn internal(error: impl ToString) -> ErrorData {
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

pub(super) fn detailed(task: Task) -> Result<DetailedTask, ErrorData> {
    let request = |question: &Question| Ok((question.key.clone(), from_json(&question.request)?));
    let payload = match task.status {
        Status::Working => TaskPayload::Working,
        Status::InputRequired => TaskPayload::InputRequired {
            input_requests: task.questions.iter().map(request).collect::<Result<_, ErrorData>>()?,
        },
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
