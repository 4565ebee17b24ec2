//! Notifications that belong to no call, and the resources that clients want updates of.
//!
//! What the main connection hears goes to all of a node's clients. What a caller's own process or
//! session hears goes to that caller alone.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use tokio::sync::{broadcast, mpsc, watch};
use tokio::time::timeout;

use super::call::Caller;
use crate::wire::Object;

/// How long a subscriber waits for the upstream to know of it.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_UNREAD: usize = 1024;

/// A list that can change.
pub struct List {
    pub capability: &'static str,
    /// Its flag in `subscriptions/listen`.
    pub flag: &'static str,
    pub notification: &'static str,
}

pub const LISTS: [List; 3] = [
    List {
        capability: "tools",
        flag: "toolsListChanged",
        notification: "notifications/tools/list_changed",
    },
    List {
        capability: "prompts",
        flag: "promptsListChanged",
        notification: "notifications/prompts/list_changed",
    },
    List {
        capability: "resources",
        flag: "resourcesListChanged",
        notification: "notifications/resources/list_changed",
    },
];
pub const RESOURCE_UPDATED: &str = "notifications/resources/updated";

#[derive(Clone)]
pub enum Change {
    /// The method and parameters of a list change or a resource update.
    Notice(&'static str, Object),
    /// Those of any other notification. Only a client with a session has a way to get it.
    Other(String, Object),
    /// Anything may have changed.
    Unknown,
}

#[derive(Default)]
struct Wanted {
    /// How many subscribers each URI has.
    uris: BTreeMap<String, usize>,
    version: u64,
}

/// The version of [`Wanted`] that a connection has told its upstream.
type Applied = watch::Receiver<Option<u64>>;

/// Those who hear the same notifications: a whole node, an owner, or one session.
#[derive(Default)]
struct Audience {
    wanted: watch::Sender<Wanted>,
    feeds: Mutex<Vec<mpsc::Sender<Change>>>,
    sources: Mutex<Vec<Applied>>,
    /// Whether its own connections speak another revision than the main one. The upstream then keeps
    /// separate subscriptions for the two, and may report an update on only one.
    is_in_other_revision: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics while it holds an audience")
}

impl Audience {
    fn live_sources(&self) -> Vec<Applied> {
        let mut sources = lock(&self.sources);
        sources.retain(|source| source.has_changed().is_ok());
        sources.clone()
    }
}

pub struct Changes {
    public: broadcast::Sender<Change>,
    node: Arc<Audience>,
    callers: Mutex<HashMap<Caller, Weak<Audience>>>,
}

/// A subscriber's place in the changes.
pub struct Feed {
    public: broadcast::Receiver<Change>,
    private: mpsc::Receiver<Change>,
    audiences: Vec<Arc<Audience>>,
}

impl Feed {
    /// A reader that has fallen behind gets [`Change::Unknown`].
    pub async fn next(&mut self) -> Change {
        loop {
            let change = tokio::select! {
                Some(change) = self.private.recv() => return change,
                change = self.public.recv() => change.unwrap_or(Change::Unknown),
            };
            // The caller's own session is subscribed too, and reports the same update.
            let is_duplicate = matches!(change, Change::Notice(RESOURCE_UPDATED, _))
                && self.audiences.iter().any(|it| {
                    !it.is_in_other_revision.load(Ordering::Relaxed)
                        && !it.live_sources().is_empty()
                });
            if !is_duplicate {
                return change;
            }
        }
    }
}

/// Keeps the upstream sending updates of a resource.
pub struct Subscription {
    audiences: Vec<Arc<Audience>>,
    uri: String,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        for audience in &self.audiences {
            audience.wanted.send_if_modified(|wanted| {
                let count = wanted.uris.get_mut(&self.uri).expect("a subscription is counted");
                *count -= 1;
                *count == 0 && wanted.uris.remove(&self.uri).is_some()
            });
        }
    }
}

/// A connection's duty to keep its upstream subscribed to what an audience wants.
pub(super) struct Source {
    audience: Arc<Audience>,
    wanted: watch::Receiver<Wanted>,
    applied: watch::Sender<Option<u64>>,
    version: u64,
}

impl Source {
    pub fn set_in_other_revision(&self, is_other: bool) {
        self.audience.is_in_other_revision.store(is_other, Ordering::Relaxed);
    }

    pub fn wanted(&mut self) -> BTreeSet<String> {
        let wanted = self.wanted.borrow_and_update();
        self.version = wanted.version;
        wanted.uris.keys().cloned().collect()
    }

    /// The upstream knows what [`wanted`](Self::wanted) last gave.
    pub fn mark_applied(&self) {
        self.applied.send_replace(Some(self.version));
    }

    pub async fn changed(&mut self) {
        _ = self.wanted.changed().await;
    }
}

impl Changes {
    pub(super) fn new() -> Self {
        Self {
            public: broadcast::Sender::new(256),
            node: Arc::default(),
            callers: Mutex::default(),
        }
    }

    fn audience(&self, caller: &Caller) -> Arc<Audience> {
        let mut callers = lock(&self.callers);
        if let Some(audience) = callers.get(caller).and_then(Weak::upgrade) {
            return audience;
        }
        if callers.len() == callers.capacity() {
            callers.retain(|_, audience| audience.strong_count() > 0);
        }
        let audience = Arc::default();
        callers.insert(caller.clone(), Arc::downgrade(&audience));
        audience
    }

    /// The audiences that a caller is part of, besides the node's.
    fn audiences(&self, caller: &Caller) -> Vec<Arc<Audience>> {
        let owner = caller.session.map(|_| Caller { session: None, ..caller.clone() });
        owner.iter().chain([caller]).map(|it| self.audience(it)).collect()
    }

    pub fn feed(&self, caller: &Caller) -> Feed {
        let (sender, private) = mpsc::channel(MAX_UNREAD);
        let audiences = self.audiences(caller);
        for audience in &audiences {
            let mut feeds = lock(&audience.feeds);
            if feeds.len() == feeds.capacity() {
                feeds.retain(|feed| !feed.is_closed());
            }
            feeds.push(sender.clone());
        }
        Feed { public: self.public.subscribe(), private, audiences }
    }

    pub fn subscribe(&self, caller: &Caller, uri: &str) -> Subscription {
        let mut audiences = self.audiences(caller);
        audiences.push(self.node.clone());
        for audience in &audiences {
            audience.wanted.send_if_modified(|wanted| {
                let count = wanted.uris.entry(uri.into()).or_default();
                *count += 1;
                wanted.version += u64::from(*count == 1);
                *count == 1
            });
        }
        Subscription { audiences, uri: uri.into() }
    }

    /// Waits a little for the upstream to know of every subscription that the caller has made.
    pub async fn settle(&self, caller: &Caller) {
        let settling = async {
            for audience in self.audiences(caller).iter().chain([&self.node]) {
                let version = Some(audience.wanted.borrow().version);
                for mut source in audience.live_sources() {
                    _ = source.wait_for(|applied| *applied >= version).await;
                }
            }
        };
        _ = timeout(SETTLE_TIMEOUT, settling).await;
    }

    /// For one caller's connection, or without a caller for the main one.
    pub(super) fn source(&self, caller: Option<&Caller>) -> Source {
        let audience = caller.map_or_else(|| self.node.clone(), |it| self.audience(it));
        let (applied, receiver) = watch::channel(None);
        let mut sources = lock(&audience.sources);
        sources.retain(|source| source.has_changed().is_ok());
        sources.push(receiver);
        drop(sources);
        Source { wanted: audience.wanted.subscribe(), applied, version: 0, audience }
    }

    pub(super) fn tell_all(&self, change: Change) {
        _ = self.public.send(change);
    }

    pub(super) fn tell(&self, caller: &Caller, change: Change) {
        let audience = lock(&self.callers).get(caller).and_then(Weak::upgrade);
        let feeds = audience.map(|it| lock(&it.feeds).clone()).unwrap_or_default();
        if feeds.iter().filter(|feed| feed.try_send(change.clone()).is_ok()).count() == 0 {
            tracing::debug!("dropped a notification whose client is not listening");
        }
    }
}

/// The method, if it is that of a list change or a resource update.
pub(super) fn change_method(method: &str) -> Option<&'static str> {
    let mut known = LISTS.iter().map(|list| list.notification).chain([RESOURCE_UPDATED]);
    known.find(|known| *known == method)
}
