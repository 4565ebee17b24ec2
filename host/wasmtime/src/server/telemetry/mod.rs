//! The gateway's metrics, spans and logs. None of them holds a call's arguments or result.

mod metrics;
#[cfg(feature = "cli")]
mod setup;
mod spans;

pub use metrics::{METRICS_CONTENT_TYPE, observer, render_metrics, tool_finished};
#[cfg(feature = "cli")]
pub use setup::{Guard, LogFormat, SetupError, init};
pub use spans::{outgoing, record_error, request_span, task_span, upstream_span};
