//! Constructors and conveniences for the types that come from WIT.

use std::time::Duration;

use crate::{Answer, Cause, Config, Filter, NewTask, Question, Status, Ttl};

pub(crate) fn milliseconds(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

impl NewTask {
    /// A held task that is not safe to repeat, with the configured time to live. `call` is JSON.
    pub fn new(tool: impl Into<String>, call: impl Into<String>) -> Self {
        Self {
            tool: tool.into(),
            call: call.into(),
            trace: None,
            detached: false,
            repeatable: false,
            ttl: None,
            poll_interval_ms: None,
            keep_ms: None,
            start: None,
            hidden: false,
            idempotency_key: None,
        }
    }
}

impl Question {
    /// A question whose `request` is JSON.
    pub fn new(key: impl Into<String>, request: impl Into<String>) -> Self {
        Self { key: key.into(), request: request.into() }
    }
}

impl Answer {
    /// An answer whose `response` is JSON.
    pub fn new(key: impl Into<String>, response: impl Into<String>) -> Self {
        Self { key: key.into(), response: response.into() }
    }
}

impl Status {
    /// Whether the task has finished, and so will never change.
    pub fn is_terminal(self) -> bool {
        !matches!(self, Self::Working | Self::InputRequired)
    }

    /// MCP's name for the status.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::InputRequired => "input_required",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl Cause {
    /// Its name in the table, in logs and in metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::ToolError => "tool-error",
            Self::Interrupted => "interrupted",
            Self::Expired => "expired",
            Self::Unstorable => "unstorable",
            Self::NeverStarted => "never-started",
            Self::CancelledByOwner => "cancelled-by-owner",
            Self::CancelledByOperator => "cancelled-by-operator",
        }
    }
}

impl From<Duration> for Ttl {
    fn from(duration: Duration) -> Self {
        Self::Limited(milliseconds(duration))
    }
}

/// Generated types cannot derive `Default` one by one, and these two hold only options.
macro_rules! default_to_none {
    ($($record:ty),*) => {$(
        impl Default for $record {
            fn default() -> Self {
                serde_json::from_str("{}").expect("every field is optional")
            }
        }
    )*};
}
default_to_none!(Config, Filter);
