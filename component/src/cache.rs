//! Cache policies. Each function is described in `wit/cache.wit`.

use crate::bindings::cache::{Hints, Policy, Request, Scope};
use crate::error::Error;
use crate::object::{Object, is_string};

const MINUTE: u64 = 60_000;
const HOUR: u64 = 60 * MINUTE;
const NO_CACHE: Policy = Policy { ttl_ms: 0, scope: Scope::Private };

/// Clients hold `ttlMs` in a double.
const MAX_TTL_MS: u64 = (1 << 53) - 1;
/// Half of what a handle's expiry can hold.
const MAX_CURSOR_LIFETIME_MS: u64 = 1 << 47;

/// The preset for a cacheable method, or for `no-cache`.
pub fn preset(name: &str) -> Option<Policy> {
    if name == "no-cache" { Some(NO_CACHE) } else { method_preset(name) }
}

fn method_preset(method: &str) -> Option<Policy> {
    let (ttl_ms, scope) = match method {
        "tools/list" | "prompts/list" => (15 * MINUTE, Scope::Public),
        "resources/templates/list" | "server/discover" => (HOUR, Scope::Public),
        "resources/list" => (MINUTE, Scope::Private),
        "resources/read" => (5 * MINUTE, Scope::Private),
        _ => return None,
    };
    Some(Policy { ttl_ms, scope })
}

/// What a result with these hints should carry.
pub fn decide(request: &Request, hints: &Hints) -> Option<Policy> {
    method_preset(&request.method)?;
    let complete = hints.result_type.as_deref().is_none_or(|kind| is_string(kind, "complete"));
    if request.older_client || !complete {
        return None;
    }
    // The schema requires both fields of a complete result, and these values forbid caching it.
    if request.retry {
        return Some(NO_CACHE);
    }
    let ttls = [request.policy.map(|policy| policy.ttl_ms), hints.ttl_ms.as_deref().map(ttl)];
    let scopes = [
        request.policy.map(|policy| policy.scope == Scope::Public),
        hints.cache_scope.as_deref().map(|scope| is_string(scope, "public")),
    ];
    let public = scopes.contains(&Some(true))
        && !scopes.contains(&Some(false))
        && request.list_scope != Some(Scope::Private);
    Some(Policy {
        ttl_ms: ttls.into_iter().flatten().min().unwrap_or(0).min(MAX_TTL_MS),
        scope: if public { Scope::Public } else { Scope::Private },
    })
}

/// Never more than the hint: a fraction is dropped, and a sign, an exponent or anything but a number
/// counts as zero.
fn ttl(json: &str) -> u64 {
    let (whole, fraction) = json.split_once('.').unwrap_or((json, ""));
    let plain =
        !whole.is_empty() && whole.bytes().chain(fraction.bytes()).all(|it| it.is_ascii_digit());
    if plain { whole.parse().unwrap_or(u64::MAX) } else { 0 }
}

/// The result with both fields set as decided, or with neither.
pub fn stamp(request: &Request, result: &str) -> Result<String, Error> {
    let object = Object::parse("the result", result)?;
    let member = |name| object.get(name).map(String::from);
    let hints = Hints {
        result_type: member("resultType"),
        ttl_ms: member("ttlMs"),
        cache_scope: member("cacheScope"),
    };
    // Elsewhere `ttlMs` means something else: on a task it is the time to live.
    if method_preset(&request.method).is_none() {
        return Ok(result.into());
    }
    let policy = decide(request, &hints);
    let scope = policy.map(|policy| match policy.scope {
        Scope::Private => r#""private""#.into(),
        Scope::Public => r#""public""#.into(),
    });
    let ttl = policy.map(|policy| policy.ttl_ms.to_string());
    Ok(object.with(&[("ttlMs", ttl), ("cacheScope", scope)]))
}

/// A client may follow a cursor at the last moment its page is fresh, and needs time to do so.
pub fn cursor_lifetime(page_ttl_ms: u64) -> u64 {
    page_ttl_ms.saturating_add(HOUR).min(MAX_CURSOR_LIFETIME_MS)
}
