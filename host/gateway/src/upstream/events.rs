//! Reading an upstream's server-sent events.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use sse_stream::{Sse, SseByteStream};

use crate::wire::Json;

/// Why a stream gives no more events.
pub enum End {
    Closed,
    TooLarge,
}

pub struct Events {
    blocks: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    /// Bytes since the last event. The decoder has no limit of its own.
    unfinished: Arc<AtomicUsize>,
    max_bytes: usize,
    /// Where an older upstream would resume the stream.
    pub last_id: Option<String>,
    /// How long to wait before that.
    pub retry: Duration,
}

impl Events {
    pub fn new(response: reqwest::Response, max_bytes: usize) -> Self {
        let unfinished = Arc::new(AtomicUsize::new(0));
        let count = unfinished.clone();
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(io::Error::other)?;
            if count.fetch_add(chunk.len(), Ordering::Relaxed) > max_bytes {
                return Err(io::Error::other("the event is too large"));
            }
            Ok(chunk)
        });
        let blocks = SseByteStream::new(chunks).boxed();
        Self { blocks, unfinished, max_bytes, last_id: None, retry: Duration::from_secs(1) }
    }

    /// The data of the next event of a type.
    pub async fn next(&mut self, kind: &str) -> Result<String, End> {
        while let Some(Ok(block)) = self.blocks.next().await {
            self.unfinished.store(0, Ordering::Relaxed);
            self.last_id = block.id.or(self.last_id.take());
            self.retry = block.retry.map_or(self.retry, Duration::from_millis);
            if block.event.as_deref().unwrap_or("message") == kind
                && let Some(data) = block.data.filter(|data| !data.is_empty())
            {
                return Ok(data);
            }
        }
        let too_large = self.unfinished.load(Ordering::Relaxed) > self.max_bytes;
        Err(if too_large { End::TooLarge } else { End::Closed })
    }

    pub async fn next_message(&mut self) -> Result<Json, End> {
        self.next("message").await.map(Json::raw)
    }

    /// Reads to the end in the background. A connection dropped sooner would not be used again.
    pub fn finish(mut self) {
        if !matches!(self.blocks.next().now_or_never(), Some(None)) {
            tokio::spawn(tokio::time::timeout(Duration::from_secs(1), self.blocks.count()));
        }
    }
}
