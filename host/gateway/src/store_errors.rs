//! What the gateway does when the store fails: try again, or tell the client.

use std::time::Duration;

use crate::wire::{Json, RpcError};
use mcp_durable::handles::HandleError;
use mcp_durable::mcp;

pub use mcp_durable::mcp::persist;

/// The pause before the store is tried again.
pub const RETRY: Duration = Duration::from_millis(250);

impl From<mcp::RpcError> for RpcError {
    fn from(error: mcp::RpcError) -> Self {
        Self::relayed(&Json::raw(error.to_json()))
    }
}

/// What the database said goes to the log, and never to the client.
impl From<mcp_durable::Error> for RpcError {
    fn from(error: mcp_durable::Error) -> Self {
        mcp::store_error(&error).into()
    }
}

/// The error for a parameter whose handle does not read.
pub fn bad_handle(parameter: &str, error: HandleError) -> RpcError {
    mcp::handle_error(parameter, error).into()
}
