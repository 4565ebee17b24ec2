//! The handles that the gateway gives to clients: session ids, cursors and `requestState`.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::probe::Probe;
use crate::wire::{Json, RpcError};
use mcp_durable::handles::{HandleError, Redemption, Terms};
use mcp_durable::{Store, mcp};

/// Gateways that share a table share its keys, so each one puts its realm in every purpose.
#[derive(Clone)]
pub struct Handles {
    store: Store,
    realm: Arc<str>,
    /// What release 0.1.0 put there. Handles that it minted still read.
    former_service: Arc<str>,
}

impl Handles {
    pub fn new(store: &Store, probe: &Probe) -> Self {
        Self {
            store: store.clone(),
            realm: probe.realm.as_str().into(),
            former_service: probe.former_service.as_str().into(),
        }
    }

    pub async fn mint(
        &self,
        kind: &str,
        payload: &impl Serialize,
        terms: Terms<'_>,
    ) -> Result<String, HandleError> {
        let (purpose, payload) = (purpose(kind, &self.realm), Json::encode(payload));
        self.store.handles().mint_bytes(&purpose, payload.text().as_bytes(), terms).await
    }

    pub async fn read<T: DeserializeOwned>(
        &self,
        kind: &str,
        handle: &str,
        owner: &str,
    ) -> Result<T, HandleError> {
        let read = async |gateway: &str| {
            self.store.handles().read_bytes(&purpose(kind, gateway), handle, Some(owner)).await
        };
        let payload = match read(&self.realm).await {
            Err(HandleError::WrongPurpose) => Box::pin(read(&self.former_service)).await?,
            payload => payload?,
        };
        Ok(serde_json::from_slice(&payload)?)
    }

    pub async fn seal_state(
        &self,
        kind: &str,
        payload: &impl Serialize,
        owner: &str,
    ) -> Result<String, RpcError> {
        let (purpose, payload) = (purpose(kind, &self.realm), Json::encode(payload));
        Ok(mcp::seal_state(self.store.handles(), &purpose, owner, payload.text().as_bytes())
            .await?)
    }

    pub async fn open_state<T: DeserializeOwned>(
        &self,
        kind: &str,
        state: &str,
        owner: &str,
    ) -> Result<(T, Redemption), RpcError> {
        let open = async |gateway: &str| {
            mcp::open_state(self.store.handles(), &purpose(kind, gateway), owner, state).await
        };
        let (payload, redemption) = match open(&self.realm).await {
            Err(refusal) if i64::from(refusal.code) == RpcError::INVALID_PARAMS => {
                open(&self.former_service).await.or(Err(refusal))?
            }
            opened => opened?,
        };
        let payload = serde_json::from_slice(&payload)
            .map_err(|error| mcp::handle_error("requestState", error.into()))?;
        Ok((payload, redemption))
    }
}

fn purpose(kind: &str, gateway: &str) -> String {
    format!("mcp-durable/{kind}/{gateway}")
}
