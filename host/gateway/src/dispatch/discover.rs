//! `server/discover`: the upstream's introduction, with what the gateway adds to it.

use crate::upstream::Identity;
use crate::wire::{Object, protocol};

pub fn introduction(identity: &Identity) -> Object {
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
    result
}
