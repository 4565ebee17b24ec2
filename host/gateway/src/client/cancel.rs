//! Cancelling a request by a separate message, as clients on stdio and older clients do.
//!
//! Over HTTP any node may get that message. If it is not the node that serves the request, the two
//! meet at a detached task whose idempotency key names the request. Whichever comes first makes it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::session::Session;
use crate::dispatch::Unannounced;
use crate::wire::Json;
use mcp_durable::{NewTask, Status, Store};

/// A request that ends sooner costs no write.
const SLOW: Duration = Duration::from_secs(2);

/// Names a request: its session's number if it came over HTTP, and its id.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RequestKey(Option<u64>, String);

impl RequestKey {
    pub fn new(session: Option<&Session>, id: &Json) -> Self {
        Self(session.map(|session| session.number), id.text().into())
    }
}

/// The requests on this node that a message can cancel.
#[derive(Clone, Default)]
struct Tokens(Arc<Mutex<HashMap<RequestKey, CancellationToken>>>);

/// A request's place among them, until it is dropped.
pub struct Registered {
    all: Tokens,
    key: RequestKey,
    pub token: CancellationToken,
}

impl Tokens {
    fn lock(&self) -> MutexGuard<'_, HashMap<RequestKey, CancellationToken>> {
        self.0.lock().expect("nothing panics while it holds the tokens")
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        self.all.lock().remove(&self.key);
    }
}

pub struct Cancellations {
    tokens: Tokens,
    store: Store,
    tracker: TaskTracker,
}

impl Cancellations {
    pub fn new(store: Store, tracker: TaskTracker) -> Self {
        Self { tokens: Tokens::default(), store, tracker }
    }

    pub fn register(&self, key: RequestKey) -> Registered {
        let token = CancellationToken::new();
        self.tokens.lock().insert(key.clone(), token.clone());
        Registered { all: self.tokens.clone(), key, token }
    }

    /// Whether the request is on this node.
    pub fn cancel(&self, key: &RequestKey) -> bool {
        let tokens = self.tokens.lock();
        // Some clients turn a numeric id into a string when they cancel.
        let unquoted = || tokens.get(&RequestKey(key.0, key.1.trim_matches('"').into()));
        tokens.get(key).or_else(unquoted).inspect(|token| token.cancel()).is_some()
    }

    async fn meet(
        &self,
        owner: &str,
        key: &RequestKey,
        ttl: Duration,
    ) -> mcp_durable::Result<String> {
        let digest = Sha256::digest(Json::encode(&(key.0, &key.1)).text());
        let task = NewTask {
            detached: true,
            hidden: true,
            ttl: Some(ttl.into()),
            idempotency_key: Some(BASE64_URL_SAFE_NO_PAD.encode(digest)),
            ..NewTask::new("notifications/cancelled", "{}")
        };
        Ok(self.store.create(owner, task).await?.task.id)
    }

    pub async fn cancel_anywhere(&self, owner: &str, key: &RequestKey) -> mcp_durable::Result<()> {
        if self.cancel(key) {
            return Ok(());
        }
        let task = self.meet(owner, key, Duration::from_secs(60)).await?;
        self.store.cancel(owner, &task).await
    }

    /// Resolves if the request is cancelled through any node.
    pub async fn cancelled_anywhere(&self, owner: &Arc<str>, key: RequestKey) {
        let registered = self.register(key);
        let elsewhere = async {
            tokio::time::sleep(SLOW).await;
            if let Ok(task) = self.meet(owner, &registered.key, Duration::from_secs(3600)).await {
                let task = Unannounced::new(&self.store, &self.tracker, owner, task);
                let mut changes = self.store.watch(owner, task.id());
                while let Ok(Some(state)) = changes.next().await {
                    if state.status == Status::Cancelled {
                        return;
                    }
                }
            }
            std::future::pending().await
        };
        registered.token.run_until_cancelled(elsewhere).await;
    }
}
