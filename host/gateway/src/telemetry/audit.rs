//! The audit trail: one log line for each task that ends.

use std::time::{Duration, UNIX_EPOCH};

use jiff::Timestamp;
use mcp_durable::{Cause, Ended};
use tracing::field::display;

/// The `tracing` target of the audit trail.
pub const AUDIT_TARGET: &str = "mcp_durable::audit";

/// The line holds no message, since a tool's message can quote its arguments.
pub(super) fn record(ended: &Ended) {
    let time = |at| Timestamp::try_from(UNIX_EPOCH + Duration::from_millis(at)).ok().map(display);
    tracing::info!(
        target: AUDIT_TARGET,
        id = ended.id,
        owner = ended.owner,
        service = ended.service,
        tool = ended.tool,
        status = ended.status.as_str(),
        cause = ended.cause.map(Cause::as_str),
        created_at = time(ended.created_at),
        ended_at = time(ended.ended_at),
        duration_ms = ended.ended_at.saturating_sub(ended.created_at),
        attempts = ended.attempts,
        "task ended"
    );
}
