//! What a node reports for metrics and traces.

use std::time::{Duration, Instant};

use tracing::field::Empty;
use tracing::{Instrument, Level, Span};

use crate::bindings::postgres::Statement;
use crate::postgres::{Database, Rows};

/// The `tracing` target of the spans meant for OpenTelemetry, which are at level `DEBUG`.
pub const SPAN_TARGET: &str = "mcp_durable::spans";

/// Receives a node's events, for metrics. It runs in the node's loop, so it must not block.
pub type Observer = std::sync::Arc<dyn Fn(Event<'_>) + Send + Sync>;

/// Something worth counting.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A statement has ended.
    Statement {
        /// Its label, such as `create`.
        name: &'a str,
        /// How many calls it served. Background work serves none.
        calls: usize,
        /// How long it took, the wait for a connection included.
        duration: Duration,
        /// Whether it failed.
        failed: bool,
    },
    /// The node settled this many tasks of dead nodes.
    Rescued(u32),
    /// The node has stored the end of a task. Only with the option `report_endings`.
    Ended(&'a crate::Ended),
    /// A waiting call heard of a write this long after it was made.
    Woke(Duration),
}

/// The span of a call that is being made, if spans are wanted.
pub(crate) fn caller_span() -> Span {
    if spans_are_wanted() { Span::current() } else { Span::none() }
}

pub(crate) fn spans_are_wanted() -> bool {
    tracing::span_enabled!(target: SPAN_TARGET, Level::DEBUG)
}

/// A span has one parent, so a statement is the child of its first call and links to them all. Its
/// parameters are left out: they hold arguments and results.
pub(crate) fn statement_span<'a>(
    statement: &Statement,
    span_of: impl Fn(u64) -> Option<&'a Span>,
) -> Span {
    if !spans_are_wanted() {
        return Span::none();
    }
    let spans = statement.calls.iter().filter_map(|call| span_of(*call));
    let mut callers = spans.filter(|span| !span.is_disabled()).peekable();
    let Some(first) = callers.peek() else { return Span::none() };
    let span = tracing::debug_span!(
        target: SPAN_TARGET,
        parent: *first,
        "statement",
        otel.name = statement.name,
        otel.kind = "client",
        otel.status_code = Empty,
        db.system.name = "postgresql",
        db.query.summary = statement.name,
        db.query.text = statement.sql,
        db.operation.batch.size = (statement.calls.len() > 1).then_some(statement.calls.len() as i64),
        db.response.status_code = Empty,
        "error.type" = Empty,
    );
    for caller in callers {
        span.follows_from(caller);
    }
    span
}

/// Runs a statement in its span, and reports its end.
pub(crate) async fn run_observed(
    database: Database,
    statement: Statement,
    span: Span,
    observer: Option<Observer>,
) -> (u64, Rows) {
    let watching = observer.map(|observer| (observer, statement.name.clone(), Instant::now()));
    let calls = statement.calls.len();
    let (id, rows) = database.run(statement).instrument(span.clone()).await;
    if let Err(error) = &rows {
        span.record("otel.status_code", "error");
        span.record("db.response.status_code", error.sqlstate.as_deref());
        span.record("error.type", error.sqlstate.as_deref().unwrap_or("no_answer"));
    }
    if let Some((observer, name, start)) = watching {
        let (duration, failed) = (start.elapsed(), rows.is_err());
        observer(Event::Statement { name: &name, calls, duration, failed });
    }
    (id, rows)
}
