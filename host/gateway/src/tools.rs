//! How each tool is run: the operator's options, laid over what the upstream lists.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::Span;

use crate::options::{Options, TaskMode};
use crate::telemetry;
use crate::upstream::{self, Supervisor};
use crate::wire::Outcome;

pub struct Tools {
    upstream: Arc<Supervisor>,
    default_mode: TaskMode,
    modes: BTreeMap<String, TaskMode>,
    repeatable: BTreeSet<String>,
    /// How long a call in `auto` mode runs before it becomes a task.
    pub task_after: Duration,
    /// Whether the gateway adds `task_wait` and its companions.
    pub has_task_tools: bool,
}

impl Tools {
    pub fn new(options: &Options, upstream: Arc<Supervisor>) -> Self {
        Self {
            upstream,
            default_mode: options.task_mode,
            modes: options.tool_modes.clone(),
            repeatable: options.repeatable.clone(),
            task_after: options.task_after,
            has_task_tools: options.task_tools,
        }
    }

    pub fn mode(&self, tool: &str) -> TaskMode {
        self.modes.get(tool).copied().unwrap_or(self.default_mode)
    }

    pub fn is_repeatable(&self, call: &upstream::Request) -> bool {
        call.tool().is_some_and(|tool| {
            self.repeatable.contains(&*tool)
                || self.upstream.catalog().find(&tool).is_some_and(|tool| tool.repeatable)
        })
    }

    /// Records how a tool did. Names that clients make up get no series of their own.
    pub fn measure(&self, call: &upstream::Request, began: Instant, outcome: &Outcome) {
        let Some(tool) = call.tool() else { return };
        let tool = if self.upstream.catalog().find(&tool).is_some() { &tool } else { "(unknown)" };
        let error = match outcome {
            Ok(result) => result.is_true("isError").then(|| "tool_error".into()),
            Err(error) => Some(error.code().to_string()),
        };
        if let Some(error) = &error {
            telemetry::record_error(&Span::current(), error);
        }
        telemetry::tool_finished(tool, began.elapsed(), error.as_deref());
    }
}
