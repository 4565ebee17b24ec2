//! An upstream on the HTTP+SSE transport of 2024-11-05: one event stream, and a URL to post to.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use http::StatusCode;
use tokio::time::{Instant, sleep};
use url::Url;

use super::endpoint::Endpoint;
use super::events::{End, Events, Position};
use crate::upstream::call::{Cause, Failure};
use crate::upstream::peer::{Outgoing, Peer, Queue, inbox};
use crate::wire::RpcError;

/// A POST that fails later than this had reached the server, which was holding it.
const HELD: Duration = Duration::from_secs(1);

/// Opens the stream. `Ok(false)` means that the URL does not offer this transport.
pub async fn open(endpoint: Arc<Endpoint>, queue: Queue) -> Result<bool, Cause> {
    let url = &endpoint.http.url;
    let Ok(mut events) = endpoint.open_stream(&Position::default(), None).await else {
        return Ok(false);
    };
    let Some(target) = events.next("endpoint").await.ok().and_then(|it| url.join(&it).ok()) else {
        return Ok(false);
    };
    if target.origin() != url.origin() {
        return Err(Cause::ForeignOrigin);
    }
    endpoint.peer.context.tracker.clone().spawn(async move {
        let peer = &endpoint.peer;
        // Some servers hold each POST until its tool ends, so no message may wait for another.
        let posting = queue.for_each_concurrent(None, |message| post(&endpoint, &target, message));
        let cause = tokio::select! {
            cause = read(peer, events) => cause,
            () = posting => Cause::Stopped,
            cause = peer.stopped() => cause,
        };
        peer.close(cause);
        peer.gone.cancel();
    });
    Ok(true)
}

async fn read(peer: &Peer, mut events: Events) -> Cause {
    loop {
        match events.next("message").await {
            Ok(message) => {
                let bytes = message.len();
                inbox::receive(peer, message, None);
                peer.context.budget.pace(bytes).await;
            }
            Err(End::Closed) => return Cause::Closed("event stream"),
            Err(End::TooLarge) => {
                return Cause::EventTooLarge(peer.context.options.max_result_bytes);
            }
        }
    }
}

/// A failed POST concerns its own request alone, and a reply on the stream counts all the same.
async fn post(endpoint: &Endpoint, target: &Url, message: Outgoing) {
    let (peer, http) = (&endpoint.peer, &endpoint.http);
    let Some((id, _)) = message.request else {
        endpoint.deliver(target, message.text.value).await;
        return drop(message.receipt);
    };
    let began = Instant::now();
    let failure = match endpoint.send(endpoint.post(target, message.text.value, None), true).await {
        Ok(response) => match (response.status(), http.busy(&response)) {
            (status, _) if status.is_success() => return drop(response.bytes().await),
            (_, Some(busy)) => busy,
            (StatusCode::NOT_FOUND, _) => {
                peer.end(Cause::SessionLost);
                Failure::Unsent(Cause::SessionLost)
            }
            (status, _) if status.is_server_error() => Failure::Lost(http.refusal(status)),
            (status, _) => {
                let error = RpcError::internal(http.refusal(status).to_string());
                peer.finish(id, Ok(Err(error)));
                return;
            }
        },
        Err(failure) => failure,
    };
    if let Failure::Lost(cause) = &failure {
        let timed_out = matches!(cause, Cause::Http { status: StatusCode::GATEWAY_TIMEOUT, .. });
        if timed_out || began.elapsed() > HELD {
            return tracing::info!("{cause}; its reply may still come on the event stream");
        }
        sleep(HELD).await;
    }
    peer.finish(id, Err(failure));
}
