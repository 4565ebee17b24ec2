//! The process's Prometheus metrics.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use rustc_hash::FxHashSet;

use super::spans::shortened;
use mcp_durable::observer::{Event, Observer};
use mcp_durable::{Counts, Filter, Status, Store};

/// The `Content-Type` of [`render_metrics`].
pub const METRICS_CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Clients choose tool names, so those past this many share the label `_OTHER`.
const MAX_LABEL_VALUES: usize = 500;

/// Counting reads the whole table, so scrapes closer together than this share one count.
const COUNT_EVERY: Duration = Duration::from_secs(1);
const COUNT_TIMEOUT: Duration = Duration::from_secs(3);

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
    rescued: Counter,
    dropped_lines: Counter,
    tools: LabelValues,
    error_types: LabelValues,
    statements: LabelValues,
    counted: tokio::sync::Mutex<Option<(Instant, Option<Counts>)>>,
}

impl Metrics {
    fn new() -> Self {
        fn short() -> Histogram {
            Histogram::new(exponential_buckets(0.001, 2.0, 14))
        }
        let long = || Histogram::new(exponential_buckets(0.001, 4.0, 12));
        let sizes = || Histogram::new(exponential_buckets(1.0, 2.0, 11));
        Self {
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
            counted: tokio::sync::Mutex::default(),
        }
    }

    async fn counts(&self, store: &Store) -> Option<Counts> {
        let mut counted = self.counted.lock().await;
        if counted.is_none_or(|(at, _)| at.elapsed() > COUNT_EVERY) {
            let operator = store.operator();
            let counts = tokio::time::timeout(COUNT_TIMEOUT, operator.count(Filter::default()));
            let counts = counts.await.ok().and_then(Result::ok);
            *counted = Some((Instant::now(), counts));
        }
        counted.and_then(|(_, counts)| counts)
    }
}

/// The values that one label has taken. They are few and never freed, so counting allocates nothing.
#[derive(Default)]
struct LabelValues(Mutex<FxHashSet<&'static str>>);

impl LabelValues {
    fn get(&self, text: &str) -> &'static str {
        let text = shortened(text);
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = known.get(text) {
            return value;
        }
        if known.len() >= MAX_LABEL_VALUES {
            return "_OTHER";
        }
        let value = &*text.to_owned().leak();
        known.insert(value);
        value
    }
}

/// Feeds a store's events to these metrics. Pass it to [`Builder::observer`](mcp_durable::Builder).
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

/// The body for `/metrics`. While the database is down, it leaves out the tasks by status.
pub async fn render_metrics(store: &Store) -> String {
    let metrics = &*METRICS;
    let tasks = Family::<Labels<1>, Gauge>::default();
    if let Some(counts) = metrics.counts(store).await {
        for (status, count) in [
            (Status::Working, counts.working),
            (Status::InputRequired, counts.input_required),
            (Status::Completed, counts.completed),
            (Status::Failed, counts.failed),
            (Status::Cancelled, counts.cancelled),
        ] {
            tasks.get_or_create(&[("status", status.as_str())]).set(count as i64);
        }
    }

    let mut registry = Registry::with_prefix("mcp_durable");
    macro_rules! register {
        ($($name:literal, $help:literal, $metric:expr;)*) => {
            $(registry.register($name, $help, $metric);)*
        };
    }
    register! {
        "tool_duration_seconds", "How long tools ran", metrics.tool_duration.clone();
        "tool_errors", "Tool runs that ended in an error", metrics.tool_errors.clone();
        "tasks", "Stored tasks of every node", tasks;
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

#[cfg(test)]
mod tests {
    use super::{LabelValues, MAX_LABEL_VALUES};

    #[test]
    fn label_values_stay_few() {
        let values = LabelValues::default();
        for number in 0..MAX_LABEL_VALUES {
            assert_eq!(values.get(&number.to_string()), number.to_string());
        }
        assert_eq!(values.get("one too many"), "_OTHER");
        assert_eq!(values.get("1"), "1");
    }
}
