//! An upstream that runs in the gateway's own process.

use std::sync::Arc;

use futures_util::StreamExt;

use super::channel::Channel;
use super::link::{Link, Shared, Transport};
use crate::options::InProcess;
use crate::wire::Json;

pub fn start(shared: Arc<Shared>, server: &InProcess) -> Link {
    let (channel, outgoing) = Channel::new(shared.clone());
    let (mut incoming, reader) = (server(outgoing), channel.clone());
    shared.context.tracker.spawn(async move {
        let reading = async {
            while let Some(message) = incoming.next().await {
                if let Err(error) = reader.receive(&Json::raw(message)) {
                    tracing::warn!("skipped a message of the upstream: {error}");
                }
            }
        };
        reader.shared.dropped.run_until_cancelled(reading).await;
        reader.close("the upstream was stopped");
    });
    Link::new(shared, Transport::Channel(channel))
}
