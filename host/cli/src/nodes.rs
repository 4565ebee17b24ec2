//! `mcp-durable nodes`, and what a node says there about itself.

use std::net::SocketAddr;
use std::path::Path;

use anyhow::Result;
use mcp_durable::{NodeInfo, Store};
use serde_json::{Value, json};

use crate::terminal::{self, time_of};

/// Where to find this process, as JSON.
pub fn about(listen: Option<SocketAddr>, log: Option<&Path>) -> String {
    let (host, log) = (whoami::hostname().ok(), log.map(Path::to_string_lossy));
    json!({ "host": host, "pid": std::process::id(), "listen": listen, "log": log }).to_string()
}

pub fn node_json(node: &NodeInfo) -> Value {
    json!({
        "id": node.id,
        "service": node.service,
        "release": node.release,
        "state": match (node.live, node.accepting) {
            (true, true) => "serving",
            (true, false) => "not taking",
            (false, _) => "silent",
        },
        "live": node.live,
        "running": node.running,
        "completed": node.completed,
        "failed": node.failed,
        "startedAt": time_of(node.started_at),
        "seenAt": time_of(node.seen_at),
        "about": node.about.as_deref().and_then(|about| serde_json::from_str::<Value>(about).ok()),
    })
}

pub async fn run(store: &Store, json: bool) -> Result<()> {
    let nodes: Vec<_> = store.operator().nodes().await?.iter().map(node_json).collect();
    if json {
        return terminal::print_json(&json!({ "nodes": nodes }));
    }
    if nodes.is_empty() {
        return terminal::print("No nodes.");
    }
    let columns = [
        ("ID", "/id"),
        ("SERVICE", "/service"),
        ("RELEASE", "/release"),
        ("STATE", "/state"),
        ("RUNNING", "/running"),
        ("STARTED", "/startedAt"),
        ("HOST", "/about/host"),
        ("PID", "/about/pid"),
        ("LISTEN", "/about/listen"),
        ("LOG", "/about/log"),
    ];
    let rows = nodes.iter().map(|node| {
        columns.map(|(_, path)| match node.pointer(path) {
            None | Some(Value::Null) => "-".into(),
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
        })
    });
    terminal::print_table(std::iter::once(columns.map(|(name, _)| name.to_owned())).chain(rows))
}
