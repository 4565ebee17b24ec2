//! The gateway's metrics and spans. Neither holds a call's arguments or result.

mod metrics;
mod spans;

pub use metrics::{
    METRICS_CONTENT_TYPE, log_lines_dropped, observer, render_metrics, tool_finished,
};
pub use spans::{outgoing, record_error, request_span, task_span, upstream_span};
