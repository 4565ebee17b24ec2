//! How a long wait bears on a task's deadline.

use super::errors::INTERNAL;
use crate::bindings::mcp::{Deadline, RpcError, Wait};

/// How long a person has to answer, unless the tool has a time to live of its own.
const ANSWER_MS: u64 = 7 * 86_400_000;

/// The time to live that lets the wait end, if the task needs a longer one.
pub fn plan_wait(wait: Wait, deadline: Deadline) -> Result<Option<u64>, RpcError> {
    let Deadline { ttl_ms, age_ms, firm } = deadline;
    let needed = match wait {
        Wait::Sleep(ms) if firm && age_ms.saturating_add(ms) >= ttl_ms => {
            let message =
                format!("a sleep of {ms} ms would pass the tool's time to live of {ttl_ms} ms");
            return Err(RpcError { code: INTERNAL, message, data: None });
        }
        _ if firm => ttl_ms,
        // The time asleep does not count, so the work after it has as long as it had before.
        Wait::Sleep(ms) => ttl_ms.saturating_add(ms),
        Wait::Answer => age_ms.saturating_add(ANSWER_MS),
    };
    Ok((needed > ttl_ms).then_some(needed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_moves_the_stores_deadline_and_never_the_authors() {
        const DAY: u64 = 86_400_000;
        let plan =
            |wait, days, firm| plan_wait(wait, Deadline { ttl_ms: days * DAY, age_ms: DAY, firm });
        assert_eq!(plan(Wait::Sleep(3 * DAY), 2, false), Ok(Some(5 * DAY)));
        assert_eq!(plan(Wait::Answer, 2, false), Ok(Some(8 * DAY)));
        assert_eq!(plan(Wait::Answer, 30, false), Ok(None));
        assert_eq!(plan(Wait::Answer, 2, true), Ok(None));
        assert_eq!(plan(Wait::Sleep(DAY - 1), 2, true), Ok(None));
        assert!(plan(Wait::Sleep(DAY), 2, true).unwrap_err().message.contains("time to live"));
    }
}
