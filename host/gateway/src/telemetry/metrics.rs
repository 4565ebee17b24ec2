//! The process's Prometheus metrics.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::labels::LabelValues;
use super::{audit, stored};
use mcp_durable::observer::{Event, Observer};
use mcp_durable::{Cause, Ended, Status, Store};

/// The `Content-Type` of [`render_metrics`].
pub const METRICS_CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Every cause for which a task can end without success.
pub const CAUSES: [Cause; 8] = [
    Cause::Error,
    Cause::ToolError,
    Cause::Interrupted,
    Cause::Expired,
    Cause::Unstorable,
    Cause::NeverStarted,
    Cause::CancelledByOwner,
    Cause::CancelledByOperator,
];

static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

type Labels<const N: usize> = [(&'static str, &'static str); N];
type Histograms = Family<Labels<1>, Histogram>;

struct Metrics {
    tool_duration: Histograms,
    tool_errors: Family<Labels<2>, Counter>,
    statement_duration: Histograms,
    statement_errors: Family<Labels<1>, Counter>,
    batch_size: Histograms,
    wake_delay: Histogram,
    ended: Family<Labels<1>, Counter>,
    failures: Family<Labels<1>, Counter>,
    rescued: Counter,
    dropped_lines: Counter,
    tools: LabelValues,
    error_types: LabelValues,
    statements: LabelValues,
}

impl Metrics {
    fn new() -> Self {
        fn short() -> Histogram {
            Histogram::new(exponential_buckets(0.001, 2.0, 14))
        }
        let long = || Histogram::new(exponential_buckets(0.001, 4.0, 12));
        let sizes = || Histogram::new(exponential_buckets(1.0, 2.0, 11));
        // A counter that first appears with the value 1 shows no increase, and so raises no alert.
        let (ended, failures) = (Family::default(), Family::default());
        for status in [Status::Completed, Status::Failed, Status::Cancelled] {
            drop(ended.get_or_create(&[("status", status.as_str())]));
        }
        for cause in CAUSES.into_iter().filter(is_failure) {
            drop(failures.get_or_create(&[("cause", cause.as_str())]));
        }
        Self {
            ended,
            failures,
            tool_duration: Family::new_with_constructor(long),
            tool_errors: Family::default(),
            statement_duration: Family::new_with_constructor(short),
            statement_errors: Family::default(),
            batch_size: Family::new_with_constructor(sizes),
            wake_delay: short(),
            rescued: Counter::default(),
            dropped_lines: Counter::default(),
            tools: LabelValues::default(),
            error_types: LabelValues::default(),
            statements: LabelValues::default(),
        }
    }

    fn count(&self, ended: &Ended) {
        self.ended.get_or_create(&[("status", ended.status.as_str())]).inc();
        if let Some(cause) = ended.cause.filter(is_failure) {
            self.failures.get_or_create(&[("cause", cause.as_str())]).inc();
        }
    }
}

fn is_failure(cause: &Cause) -> bool {
    !matches!(cause, Cause::CancelledByOwner | Cause::CancelledByOperator)
}

/// Feeds a store's events to these metrics and the audit trail.
/// Pass it to [`Builder::observer`](mcp_durable::Builder).
pub fn observer() -> Observer {
    Arc::new(|event| match event {
        Event::Statement { name, calls, duration, failed } => {
            let labels = [("statement", METRICS.statements.get(name))];
            METRICS.statement_duration.get_or_create(&labels).observe(duration.as_secs_f64());
            if calls > 0 {
                METRICS.batch_size.get_or_create(&labels).observe(calls as f64);
            }
            if failed {
                METRICS.statement_errors.get_or_create(&labels).inc();
            }
        }
        Event::Ended(ended) => {
            METRICS.count(ended);
            audit::record(ended);
        }
        Event::Rescued(tasks) => drop(METRICS.rescued.inc_by(tasks.into())),
        Event::Woke(delay) => METRICS.wake_delay.observe(delay.as_secs_f64()),
        _ => {}
    })
}

/// Counts one run of a tool. `error_type` is as for [`record_error`](super::record_error).
pub fn tool_finished(tool: &str, duration: Duration, error_type: Option<&str>) {
    let tool = ("tool", METRICS.tools.get(tool));
    METRICS.tool_duration.get_or_create(&[tool]).observe(duration.as_secs_f64());
    if let Some(error_type) = error_type {
        let labels = [tool, ("error_type", METRICS.error_types.get(error_type))];
        METRICS.tool_errors.get_or_create(&labels).inc();
    }
}

/// Counts log lines that could not be written.
pub fn log_lines_dropped(lines: u64) {
    METRICS.dropped_lines.inc_by(lines);
}

/// The body for `/metrics`. While the database is down, it leaves out the gauges of stored tasks.
pub async fn render_metrics(store: &Store) -> String {
    let metrics = &*METRICS;
    let mut registry = Registry::with_prefix("mcp_durable");
    stored::register(&mut registry, store).await;
    macro_rules! register {
        ($($name:literal, $help:literal, $metric:expr;)*) => {
            $(registry.register($name, $help, $metric);)*
        };
    }
    register! {
        "tool_duration_seconds", "How long tools ran", metrics.tool_duration.clone();
        "tool_errors", "Tool runs that ended in an error", metrics.tool_errors.clone();
        "tasks_ended", "Tasks whose ending this node wrote", metrics.ended.clone();
        "task_failures", "Those of them that failed or had a tool error", metrics.failures.clone();
        "statement_duration_seconds", "How long statements took", metrics.statement_duration.clone();
        "statement_errors", "Statements that failed", metrics.statement_errors.clone();
        "batch_size", "Calls served by one statement", metrics.batch_size.clone();
        "wake_delay_seconds", "From a write to the call waiting for it", metrics.wake_delay.clone();
        "rescued_tasks", "Tasks of dead nodes settled by this one", metrics.rescued.clone();
        "log_lines_dropped", "Log lines that could not be written", metrics.dropped_lines.clone();
        "listener_up", "Whether notifications arrive", ConstGauge::new(i64::from(store.is_hearing()));
    }
    let mut text = String::new();
    encode(&mut text, &registry).expect("writing to a string cannot fail");
    text
}
