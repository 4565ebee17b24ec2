//! The `requestState` that clients get: sealed, good once, for one owner and one request.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::handles::Handles;
use crate::request::Request;
use crate::store_errors::RETRY;
use crate::wire::{Json, RpcError, protocol};
use mcp_durable::handles::Redemption;

/// Each level of the arguments is read again, so below this many they count as written.
const LEVELS: u32 = 8;

#[derive(Serialize, Deserialize)]
pub enum State {
    /// The upstream's own.
    Upstream(Json),
    /// The call goes on in this task.
    Task(String),
}

impl State {
    /// Waits out a failure of the store, because the tool has begun and must not be called again.
    pub async fn seal(&self, handles: &Handles, request: &Request) -> Result<Json, RpcError> {
        let kind = kind(request);
        loop {
            match handles.seal_state(&kind, self, &request.owner).await {
                Err(error) if error.is_retryable() => tokio::time::sleep(RETRY).await,
                sealed => return Ok(sealed?.as_str().into()),
            }
        }
    }

    pub async fn open(
        handles: &Handles,
        request: &Request,
    ) -> Result<(Self, Redemption), RpcError> {
        let handle = request.required("requestState")?;
        handles.open_state(&kind(request), &handle, &request.owner).await
    }
}

/// Lets a request that only waits for its task give up large arguments, which the task has stored.
pub fn drop_large_arguments(request: &mut Request) {
    if request.call.has_large_arguments() {
        request.state_kind = Some(kind(request));
        request.call.drop_large_arguments();
    }
}

/// Names the request. A retry may order and space its arguments differently.
fn kind(request: &Request) -> String {
    if let Some(kind) = &request.state_kind {
        return kind.clone();
    }
    let call = &request.call;
    let name = protocol::name_parameter(&call.method).and_then(|name| call.params.string(name));
    let mut digest = Sha256::new_with_prefix(Json::encode(&(&call.method, name)).text());
    absorb(&mut digest, call.params.get("arguments").unwrap_or(&protocol::EMPTY), LEVELS);
    let digest = BASE64_URL_SAFE_NO_PAD.encode(&digest.finalize()[..16]);
    format!("state/{digest}")
}

/// Not through `serde_json::Value`, which would give two large integers the same digest.
fn absorb(digest: &mut Sha256, value: &Json, levels: u32) {
    let canonical = |value: &Json| value.string().map_or(value.clone(), |it| Json::from(&*it));
    if levels == 0 {
        digest.update(value.text());
        digest.update(",");
    } else if let Some(object) = value.object() {
        let mut members: Vec<_> =
            object.members().map(|(name, it)| (canonical(&name), it)).collect();
        members.sort_by(|a, b| a.0.text().cmp(b.0.text()));
        digest.update("{");
        for (name, value) in members {
            digest.update(name.text());
            absorb(digest, value, levels - 1);
        }
        digest.update("}");
    } else if let Some(items) = value.items() {
        digest.update("[");
        items.iter().for_each(|item| absorb(digest, item, levels - 1));
        digest.update("]");
    } else {
        digest.update(canonical(value).text());
        digest.update(",");
    }
}
