//! Reading an upstream's server-sent events.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use sse_stream::{Sse, SseByteStream};

use crate::budget::{Account, UNPACED};

/// Why a stream gives no more events.
pub enum End {
    Closed,
    TooLarge,
}

/// Where a stream that breaks can be resumed, and how long to wait before that.
#[derive(Clone)]
pub struct Position {
    pub last_id: Option<String>,
    pub retry: Duration,
}

impl Default for Position {
    fn default() -> Self {
        Self { last_id: None, retry: Duration::from_secs(1) }
    }
}

pub struct Events {
    blocks: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    /// Bytes since the last event. The decoder has no limit of its own.
    unfinished: Arc<AtomicUsize>,
    max_bytes: usize,
    pub position: Position,
}

impl Events {
    pub fn new(response: reqwest::Response, max_bytes: usize) -> Self {
        let unfinished = Arc::new(AtomicUsize::new(0));
        let (count, mut split) = (unfinished.clone(), Vec::new());
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(io::Error::other)?;
            if count.fetch_add(chunk.len(), Ordering::Relaxed) > max_bytes {
                return Err(io::Error::other("the event is too large"));
            }
            Ok(as_utf8(chunk, &mut split))
        });
        // Some servers end the response without the blank line that ends its last event.
        let chunks = chunks.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
        let blocks = SseByteStream::new(chunks).boxed();
        Self { blocks, unfinished, max_bytes, position: Position::default() }
    }

    /// The data of the next event of a type.
    pub async fn next(&mut self, kind: &str) -> Result<String, End> {
        while let Some(Ok(block)) = self.blocks.next().await {
            self.unfinished.store(0, Ordering::Relaxed);
            let position = &mut self.position;
            position.last_id = block.id.or(position.last_id.take()).filter(|id| !id.is_empty());
            position.retry = block.retry.map_or(position.retry, Duration::from_millis);
            let Some(data) = block.data.filter(|data| !data.is_empty()) else { continue };
            match block.event.as_deref().filter(|it| !it.is_empty()).unwrap_or("message") {
                found if found == kind => return Ok(data),
                other => tracing::debug!("skipped an event of the upstream of type {other:.100?}"),
            }
        }
        let too_large = self.unfinished.load(Ordering::Relaxed) > self.max_bytes;
        Err(if too_large { End::TooLarge } else { End::Closed })
    }

    /// The same, but an event that turns out to be large waits for its owner's turn.
    pub async fn next_in_turn(&mut self, kind: &str, account: &Account) -> Result<String, End> {
        let (unfinished, max_bytes) = (self.unfinished.clone(), self.max_bytes);
        let mut next = std::pin::pin!(self.next(kind));
        let while_small = std::future::poll_fn(|context| match next.as_mut().poll(context) {
            Poll::Pending if unfinished.load(Ordering::Relaxed) > UNPACED => Poll::Ready(None),
            polled => polled.map(Some),
        });
        if let Some(event) = while_small.await {
            return event;
        }
        let _turn = account.turn_to_read(max_bytes).await;
        next.await
    }

    /// Reads to the end in the background. A connection dropped sooner would not be used again.
    pub fn finish(mut self) {
        if !matches!(self.blocks.next().now_or_never(), Some(None)) {
            tokio::spawn(tokio::time::timeout(Duration::from_secs(1), self.blocks.count()));
        }
    }
}

/// Replaces bytes that are not UTF-8, as the standard for event streams says and the decoder does
/// not. `split` carries the start of a character that ends in the next chunk.
fn as_utf8(chunk: Bytes, split: &mut Vec<u8>) -> Bytes {
    if split.is_empty() && str::from_utf8(&chunk).is_ok() {
        return chunk;
    }
    let mut bytes = std::mem::take(split);
    bytes.extend_from_slice(&chunk);
    let doubtful = bytes.utf8_chunks().last().map_or(0, |last| last.invalid().len());
    *split = bytes.split_off(bytes.len() - doubtful);
    String::from_utf8_lossy(&bytes).into_owned().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_the_same_however_it_is_cut_into_chunks() {
        let bytes = ["a世🙂".as_bytes(), b"\xff\xe4\xb8z", "é\n".as_bytes()].concat();
        for size in 1..bytes.len() {
            let mut split = Vec::new();
            let read =
                bytes.chunks(size).flat_map(|it| as_utf8(Bytes::copy_from_slice(it), &mut split));
            assert_eq!(String::from_utf8(read.collect()).unwrap(), String::from_utf8_lossy(&bytes));
        }
    }
}
