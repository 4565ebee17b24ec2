//! Keeps the number of client connections within the descriptors that they may use.
//!
//! A connection is busy from when its request is admitted until the last byte of the response is
//! written. Busy connections are shared fairly among owners. Every other one is idle, even if it
//! has sent half of a request's head, and is closed when a new connection needs its place.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::body::{Body, Frame, SizeHint};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::budget::{Charge, Pool};

/// A lone owner may keep seven eighths of the connections busy.
const BUSY_MULTIPLE: usize = 7;
/// How often a full listener looks again for connections that have become idle.
const RECHECK: Duration = Duration::from_millis(50);

pub struct Connections {
    most: usize,
    places: Arc<Semaphore>,
    busy: Pool,
    open: Mutex<HashMap<u64, Arc<Activity>>>,
    /// Rises with each connection and each response, and so orders them in time.
    clock: AtomicU64,
    has_warned: AtomicBool,
}

#[derive(Default)]
struct Activity {
    /// The owner's charge, while the connection is busy.
    charge: Mutex<Option<Charge>>,
    /// Whether all of the response has been handed to the connection's buffer.
    is_buffered: AtomicBool,
    last_used: AtomicU64,
    shed: Notify,
}

/// One connection's place among the open ones.
pub struct Seat {
    connections: Arc<Connections>,
    number: u64,
    activity: Arc<Activity>,
    _place: OwnedSemaphorePermit,
}

impl Connections {
    pub fn new(most: usize) -> Arc<Self> {
        let most = most.min(Semaphore::MAX_PERMITS);
        Arc::new(Self {
            most,
            places: Arc::new(Semaphore::new(most)),
            busy: Pool::new(most),
            open: Mutex::default(),
            clock: AtomicU64::new(0),
            has_warned: AtomicBool::new(false),
        })
    }

    fn open(&self) -> MutexGuard<'_, HashMap<u64, Arc<Activity>>> {
        self.open.lock().expect("nothing panics while it holds the connections")
    }

    /// A seat for a new connection. If there is none, idle connections are closed to make one.
    pub async fn seat(self: &Arc<Self>) -> Seat {
        let mut place = self.places.clone().try_acquire_owned().ok();
        let place = loop {
            if let Some(place) = place {
                break place;
            }
            self.shed();
            let freed = timeout(RECHECK, self.places.clone().acquire_owned()).await;
            place = freed.ok().and_then(Result::ok);
        };
        let number = self.clock.fetch_add(1, Ordering::Relaxed);
        let activity = Arc::new(Activity { last_used: number.into(), ..Activity::default() });
        self.open().insert(number, activity.clone());
        Seat { connections: self.clone(), number, activity, _place: place }
    }

    /// Closes those that have been idle longest. It takes several, since finding them visits all.
    fn shed(&self) {
        if !self.has_warned.swap(true, Ordering::Relaxed) {
            tracing::warn!(
                "{} connections are open, which is all that the limit on open files allows \
                 (ulimit -n); from now on idle ones are closed to make room",
                self.most
            );
        }
        let mut idle: Vec<_> =
            self.open().values().filter(|it| it.charge().is_none()).cloned().collect();
        idle.sort_by_cached_key(|it| it.last_used.load(Ordering::Relaxed));
        idle.iter().take(self.most.div_ceil(64)).for_each(|it| it.shed.notify_one());
    }
}

impl Activity {
    fn charge(&self) -> MutexGuard<'_, Option<Charge>> {
        self.charge.lock().expect("nothing panics while it holds the charge")
    }
}

impl Seat {
    /// Marks the connection as busy for an owner, unless that owner has their share already.
    pub fn occupy(&self, owner: &Arc<str>) -> bool {
        // A client may send its next request before it has read the last response.
        self.activity.is_buffered.store(false, Ordering::Relaxed);
        let mut charge = self.activity.charge();
        *charge = None;
        *charge = self.connections.busy.try_take(owner, 1, BUSY_MULTIPLE);
        charge.is_some()
    }

    /// Wraps a response's body, so that the seat learns of its end.
    pub fn watch<B>(&self, body: B) -> Watched<B> {
        Watched { body, activity: self.activity.clone() }
    }

    /// Called whenever the connection's buffer has been written out.
    pub fn flushed(&self) {
        if self.activity.is_buffered.swap(false, Ordering::Relaxed) {
            let now = self.connections.clock.fetch_add(1, Ordering::Relaxed);
            self.activity.last_used.store(now, Ordering::Relaxed);
            *self.activity.charge() = None;
        }
    }

    /// Resolves when the connection is idle and must close.
    pub async fn until_shed(&self) {
        loop {
            self.activity.shed.notified().await;
            if self.activity.charge().is_none() {
                return;
            }
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.connections.open().remove(&self.number);
    }
}

pub struct Watched<B> {
    body: B,
    activity: Arc<Activity>,
}

impl<B: Body + Unpin> Body for Watched<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl<B> Drop for Watched<B> {
    fn drop(&mut self) {
        self.activity.is_buffered.store(true, Ordering::Relaxed);
    }
}
