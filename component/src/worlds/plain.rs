//! The interfaces that both worlds export as they are.

use super::World;
use crate::bindings::{cache, trace};
use crate::error::Result;

impl cache::Guest for World {
    fn preset(name: String) -> Option<cache::Policy> {
        crate::cache::preset(&name)
    }

    fn decide(request: cache::Request, hints: cache::Hints) -> Option<cache::Policy> {
        crate::cache::decide(&request, &hints)
    }

    fn stamp(request: cache::Request, result: String) -> Result<String> {
        crate::cache::stamp(&request, &result)
    }

    fn cursor_lifetime(page_ttl_ms: u64) -> u64 {
        crate::cache::cursor_lifetime(page_ttl_ms)
    }
}

impl trace::Guest for World {
    fn extract(meta: String) -> trace::Context {
        crate::trace::extract(&meta)
    }

    fn inject(meta: String, context: trace::Context) -> Result<String> {
        crate::trace::inject(&meta, &context)
    }
}
