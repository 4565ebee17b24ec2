//! An upstream that is a function of this program, spoken to as a child process would be.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::io::DuplexStream;

use super::channel::Channel;
use super::link::{Link, Shared, Transport};
use super::process;
use crate::wire::lines;

/// Serves MCP on a stream, one message to a line, until the stream ends.
pub type Serve = fn(DuplexStream) -> BoxFuture<'static, ()>;

pub fn spawn(shared: Arc<Shared>, serve: Serve) -> Link {
    let (ours, theirs) = tokio::io::duplex(64 * 1024);
    let (output, input) = tokio::io::split(ours);
    let (channel, outgoing) = Channel::new(shared.clone());
    let link = Link::new(shared.clone(), Transport::Channel(channel.clone()));
    let server = tokio::spawn(serve(theirs));
    shared.context.tracker.spawn(async move {
        tokio::select! {
            _ = process::read(&channel, output) => {}
            _ = lines::write(input, outgoing) => {}
            () = channel.shared.dropped.cancelled() => {}
        }
        server.abort();
        channel.close("the upstream was stopped");
    });
    link
}
