//! Reads a task for display, without fetching the whole of a large value.

use super::listing::whole_characters;
use crate::bindings::types::{Detail, Exchange, Task, TaskStep};
use crate::call::Call;
use crate::database::Sending;
use crate::database::statements::{Preview, PreviewRow};
use crate::error::{Error, Result};
use crate::id::TaskId;

/// With this much of each value, even a task with the most questions and steps stays small.
const MAX_BYTES: u32 = 64 << 10;

impl Call {
    pub async fn preview(&self, id: &str, max_bytes: u32) -> Result<Detail> {
        if !(4..=MAX_BYTES).contains(&max_bytes) {
            return Err(Error::invalid(format!("a preview has 4 to {MAX_BYTES} bytes of a value")));
        }
        let id = TaskId::parse(id)?;
        loop {
            let statement = Preview { id, most: max_bytes.into() };
            let mut rows =
                self.node.database.run(statement, Sending::USUAL.serving(self.id)).await?;
            let row = rows.pop().ok_or_else(Error::not_found)?;
            if !row.overdue {
                return Ok(detail(id, row));
            }
            self.expire(id).await?;
        }
    }
}

fn detail(id: TaskId, row: PreviewRow) -> Detail {
    let optional = |bytes: Option<Vec<u8>>| bytes.as_deref().map(whole_characters);
    // The table marks a missing answer or result with an empty one.
    let unless_empty = |bytes: &[u8]| Some(whole_characters(bytes)).filter(|it| !it.is_empty());
    let exchanges = row.question_keys.into_iter().zip(&row.questions).zip(&row.answers);
    let exchanges = exchanges.map(|((key, request), response)| Exchange {
        key,
        request: whole_characters(request),
        response: unless_empty(response),
    });
    let steps = row.step_names.into_iter().zip(&row.step_results).zip(row.step_times);
    let steps =
        steps.map(|((name, result), at)| TaskStep { name, result: unless_empty(result), at });
    Detail {
        exchanges: exchanges.collect(),
        steps: steps.collect(),
        task: Task {
            id: id.into(),
            status: row.status,
            version: row.version,
            message: optional(row.message),
            created_at: row.created_at,
            updated_at: row.updated_at,
            ttl_ms: row.ttl_ms,
            poll_interval_ms: row.poll_interval_ms,
            questions: Vec::new(),
            outcome: optional(row.outcome),
        },
        owner: row.owner,
        service: row.service,
        tool: row.tool,
        call: whole_characters(&row.call),
        trace: None,
        attempt: row.attempt,
        reruns: row.reruns,
        repeatable: row.repeatable,
        node: row.node,
        continuation: None,
        lost_ms: None,
        cause: row.cause,
        retry_of: row.retry_of,
        retried_as: row.retried_as,
    }
}
