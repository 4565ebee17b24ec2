//! The handles that the gateway gives to clients: session ids, cursors and `requestState`.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::probe::Probe;
use crate::wire::{Json, RpcError};
use mcp_durable::handles::{HandleError, Terms};
use mcp_durable::{Store, mcp};

/// Gateways that share a table share its keys, so each one puts its own name in every purpose.
#[derive(Clone)]
pub struct Handles {
    store: Store,
    service: Arc<str>,
}

impl Handles {
    pub fn new(store: &Store, probe: &Probe) -> Self {
        Self { store: store.clone(), service: probe.service.as_str().into() }
    }

    pub async fn mint(
        &self,
        kind: &str,
        payload: &impl Serialize,
        terms: Terms<'_>,
    ) -> Result<String, HandleError> {
        let (purpose, payload) = (purpose(kind, &self.service), Json::encode(payload));
        self.store.handles().mint_bytes(&purpose, payload.text().as_bytes(), terms).await
    }

    pub async fn read<T: DeserializeOwned>(
        &self,
        kind: &str,
        handle: &str,
        owner: &str,
    ) -> Result<T, HandleError> {
        let purpose = purpose(kind, &self.service);
        let payload = self.store.handles().read_bytes(&purpose, handle, Some(owner)).await?;
        Ok(serde_json::from_slice(&payload)?)
    }

    pub async fn seal_state(
        &self,
        kind: &str,
        payload: &impl Serialize,
        owner: &str,
    ) -> Result<String, RpcError> {
        let (purpose, payload) = (purpose(kind, &self.service), Json::encode(payload));
        Ok(mcp::seal_state(self.store.handles(), &purpose, owner, payload.text().as_bytes())
            .await?)
    }

    pub async fn open_state<T: DeserializeOwned>(
        &self,
        kind: &str,
        state: &str,
        owner: &str,
    ) -> Result<T, RpcError> {
        let payload =
            mcp::open_state(self.store.handles(), &purpose(kind, &self.service), owner, state)
                .await?;
        Ok(serde_json::from_slice(&payload)
            .map_err(|error| mcp::handle_error("requestState", error.into()))?)
    }
}

fn purpose(kind: &str, gateway: &str) -> String {
    format!("mcp-durable/{kind}/{gateway}")
}
