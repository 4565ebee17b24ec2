//! The JSON-RPC errors that clients see.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{rule, wit};
use crate::Error;
use crate::bindings::types;
use crate::handles::HandleError;

const INVALID_PARAMS: i32 = -32602;
const INTERNAL: i32 = -32603;

/// A JSON-RPC error object.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    /// Its `code`.
    pub code: i32,
    /// Its `message`.
    pub message: String,
    /// Its `data`, as JSON.
    pub data: Option<String>,
}

impl RpcError {
    pub(super) fn internal(message: impl ToString) -> Self {
        Self { code: INTERNAL, message: message.to_string(), data: None }
    }

    /// Reads an error object. One with no code is an internal error.
    pub fn from_json(json: &str) -> Self {
        #[derive(Deserialize)]
        struct Object {
            code: Option<i32>,
            message: String,
            data: Option<Box<RawValue>>,
        }
        serde_json::from_str(json).map_or_else(Self::internal, |Object { code, message, data }| {
            Self { code: code.unwrap_or(INTERNAL), message, data: data.map(|it| it.get().into()) }
        })
    }

    /// The object as JSON.
    pub fn to_json(&self) -> String {
        let (code, message) = (self.code, serde_json::Value::from(self.message.as_str()));
        let data = self.data.as_ref().map(|data| format!(r#","data":{data}"#)).unwrap_or_default();
        format!(r#"{{"code":{code},"message":{message}{data}}}"#)
    }
}

impl From<wit::RpcError> for RpcError {
    fn from(wit::RpcError { code, message, data }: wit::RpcError) -> Self {
        Self { code, message, data }
    }
}

impl From<Error> for RpcError {
    fn from(error: Error) -> Self {
        store_error(&error)
    }
}

/// A store's error as a client may see it. A cause that is not for clients goes to the log.
pub fn store_error(error: &Error) -> RpcError {
    let lowered = types::Error { kind: error.kind(), message: error.to_string() };
    let (reply, withheld) = match rule(|mcp, store| mcp.call_store_error(store, &lowered)) {
        Ok(it) => (it.error.into(), it.withheld),
        Err(trap) => (RpcError::internal(trap), true),
    };
    if withheld {
        tracing::warn!("a request failed in the task store: {error}");
    }
    reply
}

/// The error for a parameter whose handle cannot be minted or read.
pub fn handle_error(parameter: &str, error: HandleError) -> RpcError {
    match error {
        HandleError::Store(error) => store_error(&error),
        refusal => {
            let message = format!("invalid {parameter}: {refusal}");
            RpcError { code: INVALID_PARAMS, message, data: None }
        }
    }
}

/// The error for a client that needs the tasks extension and has not declared it.
pub fn tasks_required() -> RpcError {
    rule(|mcp, store| mcp.call_tasks_required(store)).map_or_else(Into::into, Into::into)
}
