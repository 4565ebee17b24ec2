//! What an upstream says about itself.

use crate::wire::Object;
use crate::wire::protocol::{self, CURRENT};

pub struct Identity {
    pub revision: &'static str,
    pub info: Object,
    pub capabilities: Object,
    /// The rest of its introduction: instructions, cache hints and whatever else.
    pub rest: Object,
    /// Whether it can run a tool as a task of its own, of either generation.
    pub has_tasks: bool,
}

impl Identity {
    /// From the result of `server/discover` or `initialize`.
    pub fn new(revision: &'static str, mut rest: Object) -> Self {
        let in_meta = rest.object("_meta").and_then(|meta| meta.object(protocol::SERVER_INFO));
        let info = rest.remove("serverInfo").and_then(|info| info.object()).or(in_meta);
        let info = info.or_else(|| protocol::GATEWAY_INFO.object()).unwrap_or_default();
        let mut capabilities =
            rest.remove("capabilities").and_then(|it| it.object()).unwrap_or_default();
        // The tasks of 2025-11-25 are for the gateway to use, and are not offered to clients.
        let older_tasks = capabilities.remove("tasks").and_then(|it| it.object());
        let has_tasks = if revision == CURRENT {
            capabilities.object("extensions").is_some_and(|it| it.has(protocol::TASKS))
        } else {
            older_tasks
                .and_then(|it| it.object("requests")?.object("tools"))
                .is_some_and(|it| it.has("call"))
        };
        rest.remove("protocolVersion");
        rest.remove("supportedVersions");
        Self { revision, info, capabilities, rest, has_tasks }
    }

    pub fn is_older(&self) -> bool {
        self.revision != CURRENT
    }

    /// Whether a capability has a flag set, as in `("tools", "listChanged")`.
    pub fn offers(&self, capability: &str, flag: &str) -> bool {
        self.capabilities.object(capability).is_some_and(|it| it.is_true(flag))
    }
}
