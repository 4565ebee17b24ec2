//! The differential suite's client and server on rmcp.
//!
//! `rmcp-peer` alone is the client, and `rmcp-peer JOURNAL TRANSPORT` is the server.

// Roots, sampling and logs are deprecated in the current revision, and the suite compares them.
#![allow(deprecated)]

mod client;
mod server;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => client::serve().await,
        [journal, transport] => server::serve(journal, transport).await,
        _ => anyhow::bail!("usage: rmcp-peer [JOURNAL TRANSPORT]"),
    }
}

/// Builds one of rmcp's models from the JSON that it has on the wire.
fn model<T: serde::de::DeserializeOwned>(json: serde_json::Value) -> T {
    serde_json::from_value(json).expect("the JSON fits rmcp's model")
}
