//! How an error that a client sent in place of an answer is stored.

use crate::wire::{Json, Object, RpcError};

/// Holds the error that an older client sent in place of an answer.
const REFUSAL: &str = "mcp-durable/error";
/// The stored form of an error that came in place of an answer.
pub fn refusal(error: &RpcError) -> Json {
    Object::new().with(REFUSAL, error.object().clone()).into()
}

/// A stored answer, or the error that came in its place.
pub fn response(stored: String) -> Result<Json, RpcError> {
    let stored = Json::raw(stored);
    let refusal = stored.object().and_then(|mut it| it.remove(REFUSAL));
    refusal.map_or(Ok(stored), |error| Err(RpcError::relayed(&error)))
}
