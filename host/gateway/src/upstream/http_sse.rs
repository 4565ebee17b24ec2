//! An upstream on the HTTP+SSE transport of 2024-11-05: one event stream, and a URL to post to.

use std::sync::Arc;

use futures_util::StreamExt;
use http::header::{ACCEPT, CONTENT_TYPE};
use reqwest::Client;
use url::Url;

use super::channel::{Channel, Outgoing};
use super::events::{End, Events};
use super::http::{describe, refusal};
use super::link::{Link, Shared, Transport};
use crate::wire::headers::{self, EVENT_STREAM, JSON};

/// Opens the stream. `None` means that the URL does not offer this transport.
pub async fn open(shared: Arc<Shared>, client: Client, url: &Url) -> Option<Result<Link, String>> {
    let response = client.get(url.clone()).header(ACCEPT, EVENT_STREAM).send().await.ok()?;
    if !headers::has_type(response.headers(), EVENT_STREAM) {
        return None;
    }
    let mut events = Events::new(response, shared.max_message_bytes());
    let target = url.join(&events.next("endpoint").await.ok()?).ok()?;
    if target.origin() != url.origin() {
        return Some(Err("the upstream asks for messages at another origin than its own".into()));
    }

    let (channel, outgoing) = Channel::new(shared.clone());
    let link = Link::new(shared.clone(), Transport::Channel(channel.clone()));
    shared.context.tracker.spawn(async move {
        let cause = tokio::select! {
            cause = read(&channel, events) => cause,
            cause = write(client, target, outgoing) => cause,
            () = channel.shared.dropped.cancelled() => "the upstream was stopped".into(),
        };
        channel.close(&cause);
    });
    Some(Ok(link))
}

async fn read(channel: &Arc<Channel>, mut events: Events) -> String {
    loop {
        match events.next_message().await.map(|message| channel.receive(&message)) {
            Ok(Ok(())) => {}
            Ok(Err(_)) => return "the upstream sent an event that is not JSON".into(),
            Err(End::Closed) => return "the upstream closed its event stream".into(),
            Err(End::TooLarge) => return channel.shared.flooded(),
        }
    }
}

async fn write(client: Client, target: Url, mut outgoing: Outgoing) -> String {
    while let Some(message) = outgoing.next().await {
        match client.post(target.clone()).header(CONTENT_TYPE, JSON).body(message).send().await {
            Ok(response) if response.status().is_success() => _ = response.bytes().await,
            Ok(response) => return refusal(response.status()),
            Err(error) => return describe(error),
        }
    }
    "the upstream was stopped".into()
}
