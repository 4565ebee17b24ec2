//! A process or session of an upstream that has introduced itself.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio_util::sync::DropGuard;

use super::identity::Identity;
use super::link::Link;
use super::sole_client::SoleClient;

/// How an upstream is spoken to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dialect {
    Current,
    Older,
    OlderOverSse,
}

/// Dropping it stops the process, or ends the session.
pub struct Connection {
    pub link: Link,
    pub identity: Arc<Identity>,
    pub dialect: Dialect,
    /// Set on a current upstream's main connection once it is known to be no use in an older revision.
    pub is_current_only: AtomicBool,
    _wanted: DropGuard,
}

impl Connection {
    pub fn new(link: Link, wanted: DropGuard, identity: Identity) -> Arc<Self> {
        let is_sse = link.endpoint.is_none() && link.peer.context.is_http();
        let dialect = match identity.is_older() {
            false => Dialect::Current,
            true if is_sse => Dialect::OlderOverSse,
            true => Dialect::Older,
        };
        Arc::new(Self {
            link,
            identity: Arc::new(identity),
            dialect,
            is_current_only: AtomicBool::new(false),
            _wanted: wanted,
        })
    }

    /// Whether an HTTP upstream keeps state for each client that connects.
    pub fn has_session(&self) -> bool {
        self.dialect == Dialect::OlderOverSse
            || self.link.endpoint.as_ref().is_some_and(|it| it.session.get().is_some())
    }

    /// Whether an older upstream can send a request of its own, and get the response.
    pub fn can_ask(&self) -> bool {
        self.has_session() || !self.link.peer.context.is_http()
    }

    /// Whether it was opened for this client, or need not have been.
    pub fn suits(&self, client: &Arc<SoleClient>) -> bool {
        let opened_for = self.link.peer.profile.sole_client.as_ref();
        opened_for.is_some_and(|it| Arc::ptr_eq(it, client))
            || !self.identity.is_older() && !client.prefers_older()
    }
}
