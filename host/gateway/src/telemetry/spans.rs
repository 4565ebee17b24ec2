//! Spans by OpenTelemetry's conventions for MCP. With tracing off each is `Span::none()`.

use opentelemetry::trace::{SpanContext, SpanId, TraceContextExt, TraceFlags, TraceId};
use tracing::Span;
use tracing::field::Empty;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use mcp_durable::observer::SPAN_TARGET;
use mcp_durable::trace::{Parent, TraceContext};

/// Methods and names come from clients, so a span takes no more of them than this.
const MAX_NAME_BYTES: usize = 128;

/// For a client's request. `name` is the tool or prompt.
pub fn request_span(method: &str, name: Option<&str>, context: &TraceContext) -> Span {
    continuing(mcp_span("server", method, name), context)
}

/// For a request to the upstream, inside the current span.
pub fn upstream_span(method: &str, name: Option<&str>) -> Span {
    mcp_span("client", method, name)
}

/// For one run of a task on this node. `context` is the one stored with the task.
pub fn task_span(task: &str, tool: &str, context: &TraceContext) -> Span {
    let span = tracing::debug_span!(
        target: SPAN_TARGET,
        parent: None,
        "task",
        otel.name = format!("task {}", shortened(tool)),
        otel.status_code = Empty,
        mcp_durable.task.id = task,
        gen_ai.tool.name = shortened(tool),
        "error.type" = Empty,
    );
    continuing(span, context)
}

fn mcp_span(kind: &str, method: &str, name: Option<&str>) -> Span {
    let name_for = |wanted| name.filter(|_| method == wanted).map(shortened);
    tracing::debug_span!(
        target: SPAN_TARGET,
        "request",
        otel.name = match name_for("tools/call").or(name_for("prompts/get")) {
            Some(name) => format!("{method} {name}"),
            None => shortened(method).into(),
        },
        otel.kind = kind,
        otel.status_code = Empty,
        mcp.method.name = shortened(method),
        gen_ai.operation.name = (method == "tools/call").then_some("execute_tool"),
        gen_ai.tool.name = name_for("tools/call"),
        gen_ai.prompt.name = name_for("prompts/get"),
        rpc.response.status_code = Empty,
        "error.type" = Empty,
    )
}

pub(super) fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
}

fn continuing(span: Span, context: &TraceContext) -> Span {
    if !span.is_disabled()
        && let Some(remote) = context.parent.as_ref().and_then(remote_context)
    {
        // It fails only when the subscriber has no OpenTelemetry layer, and so no use for it.
        let _ = span.set_parent(opentelemetry::Context::new().with_remote_span_context(remote));
    }
    span
}

fn remote_context(parent: &Parent) -> Option<SpanContext> {
    Some(SpanContext::new(
        TraceId::from_hex(&parent.trace_id).ok()?,
        SpanId::from_hex(&parent.span_id).ok()?,
        TraceFlags::new(parent.trace_flags),
        true,
        parent.state.as_deref().and_then(|state| state.parse().ok()).unwrap_or_default(),
    ))
}

/// The context to send upstream or store with a task, so that what follows is a child of `span`.
/// With tracing off it is `incoming`, which keeps the client's trace connected to the upstream's.
pub fn outgoing(span: &Span, incoming: &TraceContext) -> TraceContext {
    let mut context = incoming.clone();
    if span.is_disabled() {
        return context;
    }
    let current = span.context().span().span_context().clone();
    if current.is_valid() {
        context.parent = Some(Parent {
            trace_id: current.trace_id().to_string(),
            span_id: current.span_id().to_string(),
            trace_flags: current.trace_flags().to_u8(),
            state: context.parent.and_then(|parent| parent.state),
        });
    }
    context
}

/// Marks a span as failed. `error_type` is a JSON-RPC error code, or a word such as `tool_error`.
pub fn record_error(span: &Span, error_type: &str) {
    span.record("otel.status_code", "error").record("error.type", error_type);
    if error_type.parse::<i64>().is_ok() {
        span.record("rpc.response.status_code", error_type);
    }
}
