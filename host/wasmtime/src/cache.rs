//! Cache policies: the `ttlMs` and `cacheScope` of a result.
//!
//! ```
//! use mcp_durable::cache::{self, Request};
//!
//! let method = "tools/list";
//! let request = Request { method, policy: cache::preset(method), ..Request::default() };
//! assert_eq!(
//!     cache::stamp(&request, r#"{"tools":[]}"#)?,
//!     r#"{"tools":[],"ttlMs":900000,"cacheScope":"public"}"#,
//! );
//! # Ok::<_, mcp_durable::Error>(())
//! ```

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::bindings::exports::mcp_durable::toolkit::cache as wit;
use crate::spares::STATELESS;
use crate::values::milliseconds;

/// Who may be served a cached result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Only the caller it was made for.
    Private,
    /// Anyone.
    Public,
}

impl Scope {
    /// MCP's name for the scope.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Private => "private",
            Self::Public => "public",
        }
    }
}

/// How long a result stays fresh, and for whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    /// The result's `ttlMs`.
    pub ttl: Duration,
    /// The result's `cacheScope`.
    pub scope: Scope,
}

impl Policy {
    /// Stale at once, and never shared.
    pub const NO_CACHE: Self = Self { ttl: Duration::ZERO, scope: Scope::Private };
}

/// The request that a result answers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    /// The JSON-RPC method.
    pub method: &'a str,
    /// The policy picked for the method. With none, a result's own hints are kept, and one without
    /// hints is not cached.
    pub policy: Option<Policy>,
    /// Whether it carries `inputResponses` or `requestState`. Its result is then not cached.
    pub retry: bool,
    /// Whether the client speaks a revision before 2026-07-28, and so gets neither field.
    pub older_client: bool,
    /// For a later page of a list, the scope of the first page.
    pub list_scope: Option<Scope>,
}

/// The members of a result that bear on caching, each as JSON text.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints<'a> {
    /// Its `resultType`.
    pub result_type: Option<&'a str>,
    /// Its `ttlMs`.
    pub ttl_ms: Option<&'a str>,
    /// Its `cacheScope`.
    pub cache_scope: Option<&'a str>,
}

/// The preset for a cacheable method, or for the name `no-cache`.
///
/// # Panics
///
/// If the component cannot run on this machine at all.
pub fn preset(name: &str) -> Option<Policy> {
    let preset = STATELESS.call(|c, s| c.mcp_durable_toolkit_cache().call_preset(s, name));
    preset.expect("looking up a preset cannot trap").map(Into::into)
}

/// What a result should carry: never wider or longer than its own hints. `None` means neither
/// field, as for an interim result. Unlike [`stamp`], it does not copy the result.
pub fn decide(request: &Request, hints: &Hints) -> Result<Option<Policy>> {
    let hints = wit::Hints {
        result_type: hints.result_type.map(Into::into),
        ttl_ms: hints.ttl_ms.map(Into::into),
        cache_scope: hints.cache_scope.map(Into::into),
    };
    let policy = STATELESS
        .call(|c, s| c.mcp_durable_toolkit_cache().call_decide(s, &request.into(), &hints))?;
    Ok(policy.map(Into::into))
}

/// Sets both fields of a JSON result as [`decide`] says, or removes both.
pub fn stamp(request: &Request, result: &str) -> Result<String> {
    Ok(STATELESS.call(|c, s| {
        c.mcp_durable_toolkit_cache().call_stamp(s, &request.into(), &result.into())
    })??)
}

/// How long the cursor on a page must last, so that it outlives the page's freshness.
pub fn cursor_lifetime(page_ttl: Duration) -> Result<Duration> {
    let ttl = milliseconds(page_ttl);
    let lifetime =
        STATELESS.call(|c, s| c.mcp_durable_toolkit_cache().call_cursor_lifetime(s, ttl));
    lifetime.map(Duration::from_millis)
}

impl From<wit::Policy> for Policy {
    fn from(policy: wit::Policy) -> Self {
        let scope = match policy.scope {
            wit::Scope::Private => Scope::Private,
            wit::Scope::Public => Scope::Public,
        };
        Self { ttl: Duration::from_millis(policy.ttl_ms), scope }
    }
}

impl From<&Request<'_>> for wit::Request {
    fn from(request: &Request) -> Self {
        let scope = |scope| match scope {
            Scope::Private => wit::Scope::Private,
            Scope::Public => wit::Scope::Public,
        };
        let policy =
            |it: Policy| wit::Policy { ttl_ms: milliseconds(it.ttl), scope: scope(it.scope) };
        Self {
            method: request.method.into(),
            policy: request.policy.map(policy),
            retry: request.retry,
            older_client: request.older_client,
            list_scope: request.list_scope.map(scope),
        }
    }
}
