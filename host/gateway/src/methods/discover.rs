//! The upstream's introduction, with what the gateway adds to it.

use super::relay;
use crate::client::{Request, Session};
use crate::gateway::Gateway;
use crate::wire::{Object, Outcome, protocol};

pub fn discover(gateway: &Gateway, request: &Request) -> Outcome {
    let identity = gateway.upstream.identity();
    let mut capabilities = identity.capabilities.clone();
    let mut extensions = capabilities.object("extensions").unwrap_or_default();
    extensions.set(protocol::TASKS, protocol::EMPTY);
    capabilities.set("extensions", extensions);

    let mut meta = identity.rest.object("_meta").unwrap_or_default();
    meta.set(protocol::SERVER_INFO, identity.info.clone());
    let mut result = identity.rest.clone();
    result.set("supportedVersions", protocol::revisions());
    result.set("capabilities", capabilities);
    result.set("_meta", meta);
    relay::stamp(gateway, request, &mut result, None)?;
    Ok(result)
}

pub fn initialize(gateway: &Gateway, session: &Session) -> Object {
    let identity = gateway.upstream.identity();
    let mut result = Object::new()
        .with("protocolVersion", session.revision.as_str())
        .with("capabilities", identity.capabilities.clone())
        .with("serverInfo", identity.info.clone());
    result.append(identity.rest.clone());
    for name in ["resultType", "ttlMs", "cacheScope"] {
        result.remove(name);
    }
    result
}
