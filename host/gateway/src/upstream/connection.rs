//! A process or session of an upstream that has introduced itself.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tokio::time::{sleep, sleep_until, timeout};
use tokio_util::sync::DropGuard;

use super::call::{Asked, Closed, Event, Mailbox, Question};
use super::identity::Identity;
use super::link::Link;
use super::sole_client::SoleClient;
use crate::wire::Object;

pub const ROOTS_CHANGED: &str = "notifications/roots/list_changed";

const PING_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a question may lag behind the reply to a later ping.
const QUESTION_LAG: Duration = Duration::from_millis(50);
/// Servers apply new roots in the background and acknowledge nothing, so calls allow them this long.
const APPLYING_ROOTS: Duration = Duration::from_millis(200);
/// How long a call waits for a client that has been asked for its roots outside the call.
const ROOTS_TIMEOUT: Duration = Duration::from_secs(10);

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
    /// Held while one call finds out whether the upstream wants roots, so that no other slips past.
    checking_roots: tokio::sync::Mutex<()>,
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
        let (identity, checking_roots) = (Arc::new(identity), tokio::sync::Mutex::default());
        Arc::new(Self {
            link,
            identity,
            dialect,
            is_current_only: AtomicBool::new(false),
            checking_roots,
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

    /// Whether the upstream may ask for the client's roots outside any call.
    pub fn may_want_roots(&self) -> bool {
        self.identity.is_older() && self.link.peer.profile.has_own_roots
    }

    /// Passes on a notification of the client whose process or session this is.
    pub async fn notify(&self, method: &str, params: &Object) {
        let peer = &self.link.peer;
        if method == ROOTS_CHANGED && !peer.profile.passes_roots(&peer.context) {
            return tracing::debug!(
                "skipped {ROOTS_CHANGED}: the upstream was not given these roots"
            );
        }
        self.link.notify(method, params).await;
        peer.asking().expects_roots |= method == ROOTS_CHANGED;
    }

    /// Holds a call back until the upstream has the roots that it asked for, since they may limit
    /// what the call can reach. If the client can only be asked in a call, this one asks it.
    pub async fn settle_roots(&self, mailbox: &Mailbox) {
        let peer = &self.link.peer;
        let mut may_prompt = true;
        loop {
            let checking = self.checking_roots.lock().await;
            let is_withdrawn = |closed: Option<&Closed>| matches!(closed, Some(Closed::Withdrawn));
            let withdrawn = peer.asking().roots.take_if(|asked| is_withdrawn(asked.closed.get()));
            // The upstream gave up waiting before a call came, so prompt it to ask again.
            if withdrawn.is_some() && std::mem::take(&mut may_prompt) {
                self.notify(ROOTS_CHANGED, &Object::new()).await;
            }
            if peer.asking().expects_roots {
                // By the time that it answers this, it has read what would make it ask.
                _ = timeout(PING_TIMEOUT, self.link.send_own("ping", Object::new())).await;
                sleep(QUESTION_LAG).await;
                peer.asking().expects_roots = false;
            }
            drop(checking);

            let Some(asked) = peer.asking().roots.clone() else { return };
            if let Some(Closed::Answered(at)) = asked.closed.get() {
                if at.elapsed() < APPLYING_ROOTS {
                    sleep_until(*at + APPLYING_ROOTS).await;
                }
                return;
            } else if !peer.profile.reaches_client_directly() {
                // If this call is dropped, the question stays open for the next one.
                let refusing = asked.clone();
                let give_back =
                    move |error: Option<_>| _ = error.map(|it| refusing.answer(Err(it)));
                mailbox.push(Event::Question(Question::new(asked.clone(), give_back)));
                asked.closed.wait().await;
            } else if timeout(ROOTS_TIMEOUT, asked.closed.wait()).await.is_err() {
                tracing::warn!("the client has not listed its roots, so calls go on without them");
                peer.asking().roots.take_if(|latest| Arc::ptr_eq(latest, &asked));
            }
        }
    }

    /// Refuses a `roots/list` that waits for a call, for the sake of a request that it may be blocking.
    pub fn release_roots(&self) {
        let peer = &self.link.peer;
        let asked = peer.asking().roots.clone().filter(|_| !peer.profile.reaches_client_directly());
        if let Some(asked) = asked.filter(|asked| !asked.closed.initialized()) {
            asked.refuse("the client can only be asked during a call");
            // It counts as withdrawn, so that the next call prompts the upstream to ask again.
            let stand_in = Asked::new(asked.request.clone(), drop);
            stand_in.withdraw();
            peer.asking().roots = Some(stand_in);
        }
    }
}
