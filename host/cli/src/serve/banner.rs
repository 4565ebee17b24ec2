//! What `serve` says once it is ready.

use std::net::{Ipv4Addr, SocketAddr};

use mcp_durable_gateway::Probe;
use mcp_durable_gateway::auth::Authentication;

use crate::database::Database;
use crate::terminal;

pub fn summary(upstream: &Probe, database: &Database, address: Option<SocketAddr>) -> String {
    let Probe { name, version, tools, .. } = upstream;
    let tools = terminal::count(tools.len() as u64, "tool");
    let place = match address {
        Some(address) => format!("at http://{address}/mcp"),
        None => "on standard input and output".into(),
    };
    format!("Serving {name} {version} ({tools}) {place} with tasks in {database}")
}

/// A request to paste into another terminal.
pub fn line_to_try(mut address: SocketAddr, authentication: &Authentication, demo: bool) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let credentials = match authentication {
        Authentication::None => String::new(),
        Authentication::Header { name, .. } => format!(r#" -H "{name}: $USER""#),
        Authentication::Jwt { .. } => r#" -H "Authorization: Bearer $TOKEN""#.into(),
    };
    let (method, name, params) = match demo {
        true => (
            "tools/call",
            " -H 'Mcp-Name: countdown'",
            r#""name":"countdown","arguments":{"seconds":30},"#,
        ),
        false => ("tools/list", "", ""),
    };
    let meta = r#""_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}}"#;
    format!(
        "Try it:\n  curl http://{address}/mcp{credentials} -H 'Content-Type: application/json' \
         -H 'Accept: application/json, text/event-stream' -H 'MCP-Protocol-Version: 2026-07-28' \
         -H 'Mcp-Method: {method}'{name} \
         -d '{{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"{method}\",\"params\":{{{params}{meta}}}}}'"
    )
}
