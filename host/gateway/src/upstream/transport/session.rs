//! What a session on Streamable HTTP does beside its requests: it posts notifications and answers,
//! listens on the GET stream, and ends with a DELETE.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::StreamExt;
use http::{HeaderValue, Method, StatusCode};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::endpoint::{Endpoint, NoStream};
use super::events::{End, Position};
use crate::upstream::call::Cause;
use crate::upstream::peer::{Outgoing, Queue, inbox};

/// How long the first call waits for the GET stream, and the end of a session for the upstream.
const BRIEFLY: Duration = Duration::from_secs(1);
const MIN_RETRY: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

/// Posts the queue's messages until the session is no longer wanted, then ends it.
pub fn start(endpoint: Arc<Endpoint>, queue: Queue) {
    endpoint.peer.context.tracker.clone().spawn(async move {
        let (peer, url) = (&endpoint.peer, &endpoint.http.url);
        let deliver = async |message: Outgoing| {
            endpoint.deliver(url, message.text.value).await;
            drop(message.receipt);
        };
        let mut posting = std::pin::pin!(queue.for_each_concurrent(None, deliver));
        let cause = tokio::select! {
            () = &mut posting => Cause::Stopped,
            cause = peer.stopped() => cause,
        };
        peer.close(cause);
        // A cancellation is often queued at the moment that the session is dropped.
        _ = timeout(MIN_RETRY, posting).await;
        if endpoint.session.get().is_some() && peer.tasks.load(Ordering::Relaxed) == 0 {
            _ = endpoint.request(Method::DELETE, url, None).timeout(BRIEFLY).send().await;
        }
        peer.gone.cancel();
    });
}

pub fn set_revision(endpoint: &Endpoint, revision: &'static str) {
    _ = endpoint.revision.set(HeaderValue::from_static(revision));
}

/// Starts to listen, and returns once the first try is over. A server drops a question that it
/// wants to send on this stream before the stream is open.
pub async fn listen(endpoint: &Arc<Endpoint>) {
    let (tried, first_try) = oneshot::channel();
    let listening = keep_listening(endpoint.clone(), tried);
    let peer = &endpoint.peer;
    peer.context.tracker.spawn(peer.unwanted.clone().run_until_cancelled_owned(listening));
    _ = timeout(BRIEFLY, first_try).await;
}

async fn keep_listening(endpoint: Arc<Endpoint>, tried: oneshot::Sender<()>) {
    let (mut tried, mut was_open) = (Some(tried), false);
    let (mut position, mut backoff) = (Position::default(), MIN_RETRY);
    loop {
        let opened = endpoint.open_stream(&position, None).await;
        endpoint.is_listening.store(opened.is_ok(), Ordering::Relaxed);
        drop(tried.take());
        let pause = match opened {
            Ok(mut events) => {
                (was_open, backoff) = (true, MIN_RETRY);
                let end = loop {
                    match events.next("message").await {
                        Ok(message) => inbox::receive(&endpoint.peer, message, None),
                        Err(end) => break end,
                    }
                };
                position = events.position;
                if matches!(end, End::TooLarge) {
                    let limit = endpoint.peer.context.options.max_result_bytes;
                    tracing::warn!("skipped an event: {}", Cause::EventTooLarge(limit));
                    position.last_id = None;
                }
                position.retry
            }
            Err(NoStream::ForNow(retry_after)) => {
                backoff = MAX_BACKOFF.min(backoff * 2);
                let least = if was_open { position.retry } else { Duration::ZERO };
                retry_after.unwrap_or_default().max(backoff).max(least)
            }
            // The upstream may have forgotten the position, and still know the session.
            Err(NoStream::Refused(_)) if position.last_id.take().is_some() => Duration::ZERO,
            Err(NoStream::Refused(StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST)) if was_open => {
                return endpoint.peer.end(Cause::SessionLost);
            }
            Err(NoStream::Refused(status)) => {
                return tracing::debug!("the upstream offers no event stream (HTTP {status})");
            }
        };
        sleep(pause.max(MIN_RETRY)).await;
    }
}
