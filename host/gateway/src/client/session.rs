//! An older client's session. Its id is a handle that holds all of it, so any node can serve it.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::request::hide_tasks;
use crate::gateway::Gateway;
use crate::wire::protocol::OLDER;
use crate::wire::{Json, Object, RpcError};
use mcp_durable::handles::{HandleError, Terms};

const LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);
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

    pub async fn id(&self, gateway: &Gateway, owner: &str) -> Result<String, HandleError> {
        let (payload, terms) = (Json::encode(self), Terms::new(LIFETIME).owner(owner));
        let purpose = gateway.purpose("session");
        gateway.store.handles().mint_bytes(&purpose, payload.text().as_bytes(), terms).await
    }

    pub async fn from_id(gateway: &Gateway, owner: &str, id: &str) -> Result<Self, HandleError> {
        let purpose = gateway.purpose("session");
        Ok(serde_json::from_slice(
            &gateway.store.handles().read_bytes(&purpose, id, Some(owner)).await?,
        )?)
    }
}
