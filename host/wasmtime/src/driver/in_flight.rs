//! The statements that have been sent.

use std::task::Poll;

use futures_util::future::BoxFuture;

use crate::postgres::Rows;

/// There are only a few, so each wake polls them all. `FuturesUnordered` would wake its own task
/// after every poll, and that rouses another thread for each statement.
#[derive(Default)]
pub(super) struct InFlight(Vec<BoxFuture<'static, (u64, Rows)>>);

impl InFlight {
    pub fn push(&mut self, statement: BoxFuture<'static, (u64, Rows)>) {
        self.0.push(statement);
    }

    /// The next to end. With none in flight, it never resolves.
    pub async fn next(&mut self) -> (u64, Rows) {
        std::future::poll_fn(|context| {
            for (place, statement) in self.0.iter_mut().enumerate() {
                if let Poll::Ready(ended) = statement.as_mut().poll(context) {
                    drop(self.0.remove(place));
                    return Poll::Ready(ended);
                }
            }
            Poll::Pending
        })
        .await
    }
}
