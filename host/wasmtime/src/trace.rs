//! W3C trace context and baggage in a request's `_meta`.
//!
//! ```
//! use mcp_durable::trace::TraceContext;
//!
//! let meta = r#"{"traceparent":"00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"}"#;
//! let context = TraceContext::extract(meta);
//! assert_eq!(context.parent.as_ref().unwrap().span_id, "00f067aa0ba902b7");
//! assert_eq!(context.inject("{}")?, meta);
//! assert!(TraceContext::extract(r#"{"traceparent":"nonsense"}"#).is_empty());
//! # Ok::<_, mcp_durable::Error>(())
//! ```

use crate::Result;
pub use crate::bindings::exports::mcp_durable::toolkit::trace::{Context as TraceContext, Parent};
use crate::spares::STATELESS;

impl TraceContext {
    const EMPTY: Self = Self { parent: None, baggage: None };

    /// Reads a `_meta` object, or what was stored with a task. Whatever is malformed is ignored.
    pub fn extract(meta: &str) -> Self {
        // Most requests carry no context, and are spared the call.
        if !(meta.contains("traceparent") || meta.contains("baggage") || meta.contains("\\u")) {
            return Self::EMPTY;
        }
        let context =
            STATELESS.call(|c, s| c.mcp_durable_toolkit_trace().call_extract(s, &meta.into()));
        context.inspect_err(|error| tracing::warn!("no trace context: {error}")).unwrap_or_default()
    }

    /// Replaces the three keys in a `_meta` object. Other members keep their order and bytes.
    pub fn inject(&self, meta: &str) -> Result<String> {
        Ok(STATELESS
            .call(|c, s| c.mcp_durable_toolkit_trace().call_inject(s, &meta.into(), self))??)
    }

    /// The form for [`NewTask::trace`](crate::NewTask::trace). `None` if there is nothing to store.
    pub fn to_json(&self) -> Option<String> {
        if self.is_empty() { None } else { self.inject("{}").ok() }
    }

    /// Whether there is neither a parent nor baggage.
    pub fn is_empty(&self) -> bool {
        *self == Self::EMPTY
    }
}

impl Default for TraceContext {
    fn default() -> Self {
        Self::EMPTY
    }
}
