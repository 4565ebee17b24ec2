//! An older client's session. Its id is a handle that holds all of it, so any node can serve it.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::request::{Asker, Asking};
use crate::wire::protocol::{self, OLDER};
use crate::wire::{Json, Object, RpcError, message};
use mcp_durable::Question;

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
    /// From the parameters of `initialize`.
    pub fn new(params: &Object) -> Result<Self, RpcError> {
        let missing = || RpcError::invalid_params("params.protocolVersion must be a string");
        let wanted = params.string("protocolVersion").ok_or_else(missing)?;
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

impl Asker for Session {
    /// A task's question as a request. Its id names both, so that any node can store the response.
    fn ask(&self, task: &str, question: &Question) -> Asking {
        // A question may be asked again, by any node, and a session must never see an id twice.
        let unique = RandomState::new().hash_one(SystemTime::now());
        let id = Json::from(format!("{task}/{unique:x} {}", question.key).as_str());
        let request = Json::raw(question.request.clone()).object().unwrap_or_default();
        let mut params = request.object("params").unwrap_or_default();
        if params.has("url") && !params.has("elicitationId") {
            params.set("elicitationId", id.clone());
        }
        let message = message::request(&id, &request.string("method").unwrap_or_default(), &params);
        let withdrawal =
            message::notification("notifications/cancelled", &Object::new().with("requestId", id));
        Asking { message, withdrawal }
    }
}

/// Takes the tasks extension out of a client's capabilities, and says whether it was there. The
/// gateway makes the tasks, so the upstream is never offered any.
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
