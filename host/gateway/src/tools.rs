//! How each tool is run: the operator's options, laid over what the upstream lists.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::Span;

use crate::options::{Options, TaskMode, ToolOptions};
use crate::telemetry;
use crate::upstream::{self, Cause, Supervisor};
use crate::wire::Outcome;
use mcp_durable::mcp::{RepeatSetting, Safety};

pub struct Tools {
    upstream: Arc<Supervisor>,
    default_mode: TaskMode,
    modes: BTreeMap<String, TaskMode>,
    options: BTreeMap<String, ToolOptions>,
    /// Whether a limit over all nodes covers every tool.
    all_limited: bool,
    repeatable: BTreeSet<String>,
    not_repeatable: BTreeSet<String>,
    /// How long a call in `auto` mode runs before it becomes a task.
    pub task_after: Duration,
    /// Whether the gateway adds `task_wait` and its companions.
    pub has_task_tools: bool,
    /// Whether the model may fill in forms that its client cannot show.
    pub model_answers: bool,
}

impl Tools {
    pub fn new(options: &Options, upstream: Arc<Supervisor>) -> Self {
        Self {
            upstream,
            default_mode: options.task_mode,
            modes: options.tool_modes.clone(),
            options: options.tools.clone(),
            all_limited: options.concurrency.is_some(),
            repeatable: options.repeatable.clone(),
            not_repeatable: options.not_repeatable.clone(),
            task_after: options.task_after,
            has_task_tools: options.task_tools,
            model_answers: options.model_answers,
        }
    }

    pub fn mode(&self, tool: &str) -> TaskMode {
        self.modes.get(tool).copied().unwrap_or(self.default_mode)
    }

    pub fn options(&self, tool: &str) -> ToolOptions {
        self.options.get(tool).copied().unwrap_or_default()
    }

    /// Whether the upstream lists the tool, or the operator names it.
    pub fn is_known(&self, tool: &str) -> bool {
        self.options.contains_key(tool) || self.upstream.catalog().find(tool).is_some()
    }

    /// Whether a limit over all nodes covers the tool.
    pub fn is_limited(&self, tool: &str) -> bool {
        self.all_limited || self.options(tool).concurrency.is_some()
    }

    /// When a call may start over, by the hints that the upstream last listed.
    pub fn safety(&self, call: &upstream::Request) -> Safety {
        let Some(name) = call.tool() else { return Safety::Never };
        let setting = if self.not_repeatable.contains(&*name) {
            RepeatSetting::NotRepeatable
        } else if self.repeatable.contains(&*name) {
            RepeatSetting::Repeatable
        } else {
            RepeatSetting::ByHints
        };
        let tool = self.upstream.catalog().find(&name);
        let (read_only, idempotent) =
            tool.map_or((false, false), |it| (it.read_only, it.idempotent));
        Safety::of(read_only, idempotent, setting)
    }

    /// Like `safety`, for a call that is about to start over, where an outdated hint could do harm.
    pub async fn present_safety(&self, call: &upstream::Request) -> Result<Safety, Cause> {
        if let Some(name) = call.tool() {
            self.upstream.fresh_tool(&name).await?;
        }
        Ok(self.safety(call))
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
