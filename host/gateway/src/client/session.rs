//! An older client's session. Its id is a handle that holds all of it, so any node can serve it.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::upstream::Caller;
use crate::wire::protocol::{self, OLDER};
use crate::wire::{Json, Object, RpcError};

/// The id travels in a header, and proxies refuse long ones.
const MAX_CAPABILITY_BYTES: usize = 2048;

#[derive(Serialize, Deserialize)]
pub struct Session {
    /// Tells sessions apart. It is no secret.
    pub number: u64,
    pub revision: String,
    pub capabilities: Json,
    pub info: Option<Json>,
}

impl Session {
    /// For a client on standard input that sends requests without `initialize`.
    pub fn unannounced() -> Self {
        Self { number: 0, revision: OLDER[0].into(), capabilities: protocol::EMPTY, info: None }
    }

    pub fn caller(&self, owner: &Arc<str>) -> Caller {
        Caller { owner: owner.clone(), session: Some(self.number) }
    }

    /// From the parameters of `initialize`.
    pub fn new(params: &Object) -> Result<Self, RpcError> {
        let missing = || RpcError::invalid_params("params.protocolVersion is missing");
        // The first clients sent a number. Any revision that is unknown is answered with the newest.
        let wanted =
            params.get("protocolVersion").ok_or_else(missing)?.string().unwrap_or_default();
        let revision = OLDER.into_iter().find(|known| *known == wanted).unwrap_or(OLDER[0]).into();

        let mut capabilities = params.object("capabilities").unwrap_or_default();
        capabilities.remove("tasks");
        hide_tasks(&mut capabilities);
        if capabilities.size() > MAX_CAPABILITY_BYTES {
            let problem =
                format!("capabilities are over the limit of {MAX_CAPABILITY_BYTES} bytes");
            return Err(RpcError::invalid_params(problem));
        }
        let info = params.object("clientInfo").map(|info| {
            let short = |name| format!("{:.100}", info.string(name).unwrap_or_default());
            Object::new().with("name", &*short("name")).with("version", &*short("version")).into()
        });
        let number = RandomState::new().hash_one(SystemTime::now());
        Ok(Self { number, revision, capabilities: capabilities.into(), info })
    }
}

/// Takes the tasks extension out of a client's capabilities, and says whether it was there. The
/// gateway itself decides when to offer the upstream tasks.
pub(super) fn hide_tasks(capabilities: &mut Object) -> bool {
    let Some(mut extensions) = capabilities.object("extensions") else { return false };
    let declared = extensions.remove(protocol::TASKS).is_some();
    if extensions.is_empty() {
        capabilities.remove("extensions");
    } else {
        capabilities.set("extensions", extensions);
    }
    declared
}
