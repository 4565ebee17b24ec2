//! The `requestState` that a client gets: sealed, for one owner and one request, and good once.

use std::time::Duration;

use super::{RpcError, handle_error, rule};
use crate::handles::{Handles, Redemption, Terms};

/// Makes a `requestState`. `purpose` must name the request, including its arguments.
pub async fn seal_state(
    handles: &Handles,
    purpose: &str,
    owner: &str,
    payload: &[u8],
) -> Result<String, RpcError> {
    let rule = rule(|mcp, store| mcp.call_request_state_terms(store))?;
    let mut terms = Terms::new(Duration::from_millis(rule.lifetime_ms)).owner(owner);
    if rule.sealed {
        terms = terms.sealed();
    }
    if rule.single_use {
        terms = terms.single_use();
    }
    handles.mint_bytes(purpose, payload, terms).await.map_err(|it| handle_error("requestState", it))
}

/// Reads a `requestState`, and uses it up. Restore it before replying with a retryable error.
pub async fn open_state(
    handles: &Handles,
    purpose: &str,
    owner: &str,
    state: &str,
) -> Result<(Vec<u8>, Redemption), RpcError> {
    handles.redeem(purpose, state, Some(owner)).await.map_err(|it| handle_error("requestState", it))
}
