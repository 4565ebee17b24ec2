//! Trace context in `_meta`. Each function is described in `wit/trace.wit`.

mod w3c;

use crate::bindings::trace::{Context, Parent};
use crate::error::Error;
use crate::object::{Object, string};

/// Reads whatever is well formed.
pub fn extract(meta: &str) -> Context {
    let Ok(object) = Object::parse("_meta", meta) else {
        return Context { parent: None, baggage: None };
    };
    let member = |name| object.get(name).and_then(string);
    let parent = member("traceparent").and_then(|text| {
        let (trace_id, span_id, trace_flags) = w3c::traceparent(&text)?;
        let state = member("tracestate").and_then(|text| w3c::tracestate(&text));
        Some(Parent { trace_id: trace_id.into(), span_id: span_id.into(), trace_flags, state })
    });
    Context { parent, baggage: member("baggage").and_then(|text| w3c::baggage(&text)) }
}

/// Replaces the three keys.
pub fn inject(meta: &str, context: &Context) -> Result<String, Error> {
    let parent = context.parent.as_ref();
    if parent.is_some_and(|parent| !w3c::are_ids(&parent.trace_id, &parent.span_id)) {
        let message = "a trace id has 32 lowercase hexadecimal digits and a span id 16, not all 0";
        return Err(Error::invalid(message));
    }
    let traceparent = parent.map(|Parent { trace_id, span_id, trace_flags, .. }| {
        format!("00-{trace_id}-{span_id}-{:02x}", trace_flags & w3c::KNOWN_FLAGS)
    });
    let tracestate = parent.and_then(|parent| w3c::tracestate(parent.state.as_deref()?));
    let baggage = context.baggage.as_deref().and_then(w3c::baggage);
    let json = |text: Option<String>| serde_json::to_string(text.as_deref()?).ok();
    Ok(Object::parse("_meta", meta)?.with(&[
        ("traceparent", json(traceparent)),
        ("tracestate", json(tracestate)),
        ("baggage", json(baggage)),
    ]))
}
