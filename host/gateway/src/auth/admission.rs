//! Who has been let in, and for how long.

use std::sync::Arc;
use std::time::Duration;

/// A request that may be served.
#[derive(Clone, Debug)]
pub struct Admission {
    /// Whose tasks it may see.
    pub owner: Arc<str>,
    /// When its token stops being accepted, in seconds since the Unix epoch.
    pub(super) until: Option<u64>,
}

impl Admission {
    pub(super) fn lasting(owner: Arc<str>) -> Self {
        Self { owner, until: None }
    }

    /// Runs a stream that has no end of its own, but not past the expiry of its token.
    pub async fn limit<T>(&self, stream: impl Future<Output = T>) -> Option<T> {
        let Some(until) = self.until else { return Some(stream.await) };
        let left = Duration::from_secs(until.saturating_sub(jsonwebtoken::get_current_timestamp()));
        // Not `timeout`, which would give the stream one more turn after its time.
        tokio::select! {
            biased;
            () = tokio::time::sleep(left) => None,
            output = stream => Some(output),
        }
    }
}
