//! The gauges that are read from the database at a scrape. Every node reports the same values.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use mcp_durable::{Backlog, Counts, Filter, Status, Store};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::labels::LabelValues;

/// Counting reads the whole table, so scrapes closer together than this share one reading.
const READ_EVERY: Duration = Duration::from_secs(1);
const READ_TIMEOUT: Duration = Duration::from_secs(3);

struct Reading {
    at: Instant,
    counts: Option<Counts>,
    backlog: Option<Vec<Backlog>>,
}

static LAST: Mutex<Option<Reading>> = Mutex::const_new(None);
static NAMES: LazyLock<[LabelValues; 2]> = LazyLock::new(Default::default);

/// How many of a tool's unfinished tasks no live node would run.
pub fn stranded_tasks(row: &Backlog) -> u64 {
    if row.served { 0 } else { row.waiting + row.parked }
}

pub(super) async fn register(registry: &mut Registry, store: &Store) {
    let mut last = LAST.lock().await;
    let reading = match &*last {
        Some(reading) if reading.at.elapsed() < READ_EVERY => reading,
        _ => last.insert(read(store).await),
    };
    let is_up = ConstGauge::new(i64::from(reading.backlog.is_some()));
    registry.register("database_up", "Whether the database answered this scrape", is_up);
    reading.counts.inspect(|counts| register_counts(registry, counts));
    reading.backlog.as_deref().inspect(|backlog| register_backlog(registry, backlog));
}

async fn read(store: &Store) -> Reading {
    let operator = store.operator();
    let backlog = timeout(READ_TIMEOUT, operator.backlog()).await.ok().and_then(Result::ok);
    let counts = timeout(READ_TIMEOUT, operator.count(Filter::default())).await;
    Reading { at: Instant::now(), counts: counts.ok().and_then(Result::ok), backlog }
}

fn register_counts(registry: &mut Registry, counts: &Counts) {
    let tasks = Family::<_, Gauge>::default();
    for (status, count) in [
        (Status::Working, counts.working),
        (Status::InputRequired, counts.input_required),
        (Status::Completed, counts.completed),
        (Status::Failed, counts.failed),
        (Status::Cancelled, counts.cancelled),
    ] {
        tasks.get_or_create(&[("status", status.as_str())]).set(count as i64);
    }
    registry.register("tasks", "Stored tasks of every node", tasks);
}

fn register_backlog(registry: &mut Registry, backlog: &[Backlog]) {
    let [running, waiting, parked, stranded, oldest] =
        std::array::from_fn(|_| Family::<_, Gauge>::default());
    for row in backlog {
        // Several rows can share the label `_OTHER`.
        let labels = [("service", NAMES[0].get(&row.service)), ("tool", NAMES[1].get(&row.tool))];
        running.get_or_create(&labels).inc_by(row.running as i64);
        waiting.get_or_create(&labels).inc_by(row.waiting as i64);
        parked.get_or_create(&labels).inc_by(row.parked as i64);
        stranded.get_or_create(&labels).inc_by(stranded_tasks(row) as i64);
        let oldest = oldest.get_or_create(&labels);
        oldest.set(oldest.get().max((row.oldest_waiting_ms.unwrap_or(0) / 1000) as i64));
    }
    registry.register("tasks_running", "Tasks that a node holds", running);
    registry.register("tasks_waiting", "Tasks in the queue", waiting);
    registry.register("tasks_parked", "Tasks that wait for an answer or a time", parked);
    registry.register("tasks_stranded", "Unfinished tasks that no live node would run", stranded);
    registry.register("oldest_waiting_seconds", "How long the queue's oldest has waited", oldest);
}
