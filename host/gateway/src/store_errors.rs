//! What the gateway does when the store fails: try again, or tell the client.

use std::time::Duration;

use crate::wire::RpcError;
use mcp_durable::ErrorKind;
use mcp_durable::handles::HandleError;

/// Repeats an operation of the store for as long as the database is away.
pub async fn persist<T, F: Future<Output = mcp_durable::Result<T>>>(
    mut operation: impl FnMut() -> F,
) -> mcp_durable::Result<T> {
    loop {
        match operation().await {
            Err(error) if error.is_retryable() => tokio::time::sleep(RETRY).await,
            outcome => return outcome,
        }
    }
}

/// The pause before the store is tried again.
pub const RETRY: Duration = Duration::from_millis(250);

impl From<mcp_durable::Error> for RpcError {
    fn from(error: mcp_durable::Error) -> Self {
        use ErrorKind::{Closed, Conflict, Invalid, Limit, NotFound};
        match error.kind() {
            NotFound | Invalid | Limit | Conflict => Self::invalid_params(error.to_string()),
            kind if kind == Closed || error.is_retryable() => Self::retryable(error.to_string()),
            _ => Self::internal(error.to_string()),
        }
    }
}

/// The error for a parameter whose handle does not read.
pub fn bad_handle(parameter: &str, error: HandleError) -> RpcError {
    match error {
        HandleError::Store(error) => error.into(),
        error => RpcError::invalid_params(format!("invalid {parameter}: {error}")),
    }
}
