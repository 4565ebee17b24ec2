//! The upstream's list changes and resource updates, heard once for all of a node's clients.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::sync::{broadcast, watch};
use tokio::time::{sleep, timeout};

use super::call::{Call, Event, Request};
use super::handshake::Connection;
use crate::wire::{Json, Object, protocol};

/// How long a subscriber waits for the upstream to know of it.
const PATIENCE: Duration = Duration::from_secs(2);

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
    /// A notification's method and parameters.
    Notice(&'static str, Object),
    /// Anything may have changed.
    Unknown,
}

#[derive(Default)]
struct Wanted {
    /// How many subscribers each URI has.
    uris: BTreeMap<String, usize>,
    version: u64,
}

pub struct Changes {
    changes: broadcast::Sender<Change>,
    wanted: watch::Sender<Wanted>,
    /// The version of `wanted` that the upstream knows.
    applied: watch::Sender<Option<u64>>,
}

/// A subscriber's place in the changes.
pub struct Feed(broadcast::Receiver<Change>);

impl Feed {
    /// A reader that has fallen behind gets [`Change::Unknown`].
    pub async fn next(&mut self) -> Change {
        self.0.recv().await.unwrap_or(Change::Unknown)
    }
}

/// Keeps the upstream sending updates of a resource.
pub struct Subscription {
    wanted: watch::Sender<Wanted>,
    uri: String,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.wanted.send_if_modified(|wanted| {
            let count = wanted.uris.get_mut(&self.uri).expect("a subscription is counted");
            *count -= 1;
            let last = *count == 0;
            if last {
                wanted.uris.remove(&self.uri);
            }
            last
        });
    }
}

impl Changes {
    pub(super) fn new() -> Self {
        let (wanted, applied) = (watch::Sender::default(), watch::Sender::default());
        Self { changes: broadcast::Sender::new(256), wanted, applied }
    }

    pub fn feed(&self) -> Feed {
        Feed(self.changes.subscribe())
    }

    pub fn subscribe(&self, uri: &str) -> Subscription {
        self.wanted.send_if_modified(|wanted| {
            let count = wanted.uris.entry(uri.into()).or_default();
            *count += 1;
            wanted.version += u64::from(*count == 1);
            *count == 1
        });
        Subscription { wanted: self.wanted.clone(), uri: uri.into() }
    }

    /// Waits a little for the upstream to know of every subscription made so far.
    pub async fn settle(&self) {
        let version = Some(self.wanted.borrow().version);
        _ = timeout(PATIENCE, self.applied.subscribe().wait_for(|applied| *applied >= version))
            .await;
    }

    pub(super) fn publish(&self, method: &str, mut params: Object) {
        let mut known = LISTS.iter().map(|list| list.notification).chain([RESOURCE_UPDATED]);
        let Some(method) = known.find(|known| *known == method) else { return };
        params.remove_meta(protocol::SUBSCRIPTION_ID);
        _ = self.changes.send(Change::Notice(method, params));
    }

    pub(super) fn missed(&self) {
        _ = self.changes.send(Change::Unknown);
    }

    /// Keeps one connection's subscriptions in line with what clients want.
    pub(super) async fn keep_up(&self, connection: &Connection) -> ! {
        let mut wanted = self.wanted.subscribe();
        let mut known = BTreeSet::new();
        let mut stream = None;
        loop {
            let (uris, version): (BTreeSet<_>, _) = {
                let wanted = wanted.borrow_and_update();
                (wanted.uris.keys().cloned().collect(), wanted.version)
            };
            if connection.identity.is_older() {
                let added = uris.difference(&known).map(|uri| ("resources/subscribe", uri));
                let removed = known.difference(&uris).map(|uri| ("resources/unsubscribe", uri));
                for (method, uri) in added.chain(removed).collect::<Vec<_>>() {
                    let params = Object::new().with("uri", uri.as_str());
                    _ = timeout(PATIENCE, connection.link.request(method, params)).await;
                }
                known = uris;
            } else {
                // The new stream opens before the old one closes, so nothing falls between them.
                drop(std::mem::replace(&mut stream, listen(connection, &uris).await));
            }
            self.applied.send_replace(Some(version));
            tokio::select! {
                _ = wanted.changed() => {}
                () = ended(stream.as_mut()) => self.missed(),
            }
        }
    }
}

async fn listen(connection: &Connection, uris: &BTreeSet<String>) -> Option<Call> {
    let lists =
        LISTS.iter().filter(|list| connection.identity.offers(list.capability, "listChanged"));
    let mut filter =
        lists.fold(Object::new(), |it, list| it.with(list.flag, Json::literal("true")));
    if !uris.is_empty() {
        filter.set("resourceSubscriptions", Json::encode(uris));
    }
    if filter.is_empty() {
        return None;
    }
    let params = Object::new().with("notifications", filter);
    let mut call = connection.link.send(&Request::own("subscriptions/listen", params));
    match timeout(PATIENCE, call.next()).await {
        // An upstream that refuses has nothing to tell.
        Ok(Event::Reply(Err(_))) => None,
        Ok(event) if event.is_last() => Some(Call::over(event)),
        _ => Some(call),
    }
}

/// Reads a stream to its end, and pauses. Its link publishes the changes on the way.
async fn ended(stream: Option<&mut Call>) {
    let Some(call) = stream else { return std::future::pending().await };
    while !call.next().await.is_last() {}
    sleep(Duration::from_secs(1)).await;
}
