//! The gateway's metrics, spans and audit trail. None holds a call's arguments or result.

mod audit;
mod labels;
mod metrics;
mod spans;
mod stored;

pub use audit::AUDIT_TARGET;
pub use metrics::{
    CAUSES, METRICS_CONTENT_TYPE, log_lines_dropped, observer, render_metrics, tool_finished,
};
pub use spans::{outgoing, record_error, request_span, task_span, upstream_span};
pub use stored::stranded_tasks;
