//! Cancelling an older client's request from another node than the one that serves it.
//!
//! Such a client cancels with a separate message, which any node may get. The two nodes meet at a
//! detached task whose idempotency key names the request. Whichever comes first makes it.

use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::Session;
use crate::server::gateway::Gateway;
use crate::server::methods::Unannounced;
use crate::server::wire::Json;
use crate::{NewTask, Status};

/// A request that ends sooner costs no write.
const SLOW: Duration = Duration::from_secs(2);

async fn meet(
    gateway: &Gateway,
    owner: &str,
    (session, request): (&Session, &Json),
    ttl: Duration,
) -> crate::Result<String> {
    let digest =
        Sha256::new().chain_update(session.number.to_le_bytes()).chain_update(request.text());
    let key = digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
    let task = NewTask {
        detached: true,
        ttl: Some(ttl.into()),
        idempotency_key: Some(key),
        ..NewTask::new("notifications/cancelled", "{}")
    };
    Ok(gateway.store.create(owner, task).await?.task.id)
}

pub async fn cancel_anywhere(
    gateway: &Gateway,
    owner: &str,
    request: (&Session, &Json),
) -> crate::Result<()> {
    let task = meet(gateway, owner, request, Duration::from_secs(60)).await?;
    gateway.store.cancel(owner, &task).await
}

/// Resolves if the request is cancelled through any node.
pub async fn cancelled_anywhere(
    gateway: &Arc<Gateway>,
    owner: &Arc<str>,
    request: (&Session, &Json),
) {
    tokio::time::sleep(SLOW).await;
    if let Ok(task) = meet(gateway, owner, request, Duration::from_secs(3600)).await {
        let task = Unannounced::new(gateway, owner, task);
        let mut changes = gateway.store.watch(owner, task.id());
        while let Ok(Some(state)) = changes.next().await {
            if state.status == Status::Cancelled {
                return;
            }
        }
    }
    std::future::pending().await
}
