//! A call that may change hands while it runs: from a request to a task.

use std::time::Instant;

use super::places::Place;
use crate::upstream::{Call, Event, UpstreamTask};
use crate::wire::Object;

/// A call that has begun, with what has been seen of it.
pub struct Head {
    pub call: Call,
    pub place: Place,
    pub began: Instant,
    /// The parameters of its latest progress notification.
    pub progress: Option<Object>,
    /// The task that the upstream has made of it, until that is stored.
    pub upstream_task: Option<Box<UpstreamTask>>,
    /// An event that has yet to be handled.
    pub event: Option<Event>,
}

impl Head {
    /// Boxed, since each future that it is passed down to would keep room for it.
    pub fn new(call: Call, place: Place) -> Box<Self> {
        Box::new(Self {
            call,
            place,
            began: Instant::now(),
            progress: None,
            upstream_task: None,
            event: None,
        })
    }
}
