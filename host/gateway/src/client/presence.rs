//! What an older client has set up on this node: its log level and its resource subscriptions.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use super::session::Session;
use crate::budget::Usage;
use crate::upstream::changes::Subscription;

/// How long a presence outlasts a stream or a request, so that a client can reconnect.
const LINGER: Duration = Duration::from_secs(60);
/// `debug`: until a client sets a level, the official SDKs send it every line.
const DEFAULT_LEVEL: usize = 0;

/// By URI, each with its part of the owner's quota.
type Resources = HashMap<String, (Subscription, Option<Usage>)>;

pub struct Presence {
    pub log_level: AtomicUsize,
    resources: Mutex<Resources>,
    /// Held by the one stream that carries the resource updates.
    pub carrier: tokio::sync::Mutex<()>,
}

impl Presence {
    pub fn resources(&self) -> MutexGuard<'_, Resources> {
        self.resources.lock().expect("nothing panics while it holds the resources")
    }
}

/// Keeps a presence, and goes on keeping it for a while after it is dropped.
pub struct Held(pub Arc<Presence>);

impl Drop for Held {
    fn drop(&mut self) {
        let presence = self.0.clone();
        tokio::spawn(async move {
            tokio::time::sleep(LINGER).await;
            drop(presence);
        });
    }
}

#[derive(Default)]
pub struct Presences(Mutex<HashMap<u64, Weak<Presence>>>);

impl Presences {
    fn all(&self) -> MutexGuard<'_, HashMap<u64, Weak<Presence>>> {
        self.0.lock().expect("nothing panics while it holds the presences")
    }

    pub fn hold(&self, session: &Session) -> Held {
        let mut all = self.all();
        if let Some(presence) = all.get(&session.number).and_then(Weak::upgrade) {
            return Held(presence);
        }
        if all.len() == all.capacity() {
            all.retain(|_, presence| presence.strong_count() > 0);
        }
        let presence = Arc::new(Presence {
            log_level: DEFAULT_LEVEL.into(),
            resources: Mutex::default(),
            carrier: tokio::sync::Mutex::default(),
        });
        all.insert(session.number, Arc::downgrade(&presence));
        Held(presence)
    }

    pub fn log_level(&self, session: &Session) -> usize {
        let presence = self.all().get(&session.number).and_then(Weak::upgrade);
        presence.map_or(DEFAULT_LEVEL, |presence| presence.log_level.load(Ordering::Relaxed))
    }
}
