//! The scripted tools on the rmcp adapter. Its argument is the settings that
//! `tests/adapters/targets.js` describes.

mod script;

use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use mcp_durable::Builder;
use mcp_durable::rmcp::{Durable, TaskTool};
use rmcp::model::ToolAnnotations;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, ServerHandler};
use serde::Deserialize;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::LevelFilter;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    url: String,
    schema: String,
    service: String,
    lease_ms: u64,
    max_attempts: u32,
    passive: Option<bool>,
    without: Option<String>,
}

struct NoOtherTools;

impl ServerHandler for NoOtherTools {}

fn tools() -> [TaskTool; 9] {
    let tool = |name: &'static str| TaskTool::new(name, "Follows a script", script::run);
    let hinted = |name, annotations| {
        let mut tool = tool(name);
        tool.definition.annotations = Some(annotations);
        tool
    };
    let ten_minutes = Duration::from_secs(600);
    [
        tool("plain"),
        hinted("idempotent", ToolAnnotations::new().idempotent(true)),
        hinted("read_only", ToolAnnotations::new().read_only(true)),
        tool("repeatable").repeatable(),
        hinted("distrusted", ToolAnnotations::new().read_only(true)).not_repeatable(),
        tool("limited"),
        tool("brief").ttl(ten_minutes).keep(Duration::from_millis(1)),
        tool("resumable").resumable(),
        tool("resumable_brief").resumable().ttl(ten_minutes),
    ]
}

async fn open(settings: Settings) -> anyhow::Result<Durable> {
    let store = Builder::url(&settings.url)?.service(settings.service).configure(|config| {
        (config.schema, config.channel) = (Some(settings.schema.clone()), Some(settings.schema));
        config.lease_ms = Some(settings.lease_ms);
        config.max_attempts = Some(settings.max_attempts);
        config.passive = settings.passive;
        config.tool_concurrency = Some(vec![("limited".into(), 1)]);
    });
    let builder = Durable::builder(store.open().await?, |request| {
        let http = request.extensions.get::<hyper::http::request::Parts>();
        let owner = http.and_then(|http| http.headers.get("x-owner")?.to_str().ok());
        owner.map(Into::into).ok_or(ErrorData::invalid_request("no owner", None))
    });
    let is_wanted = |tool: &TaskTool| settings.without.as_deref() != Some(&tool.definition.name);
    Ok(tools().into_iter().filter(is_wanted).fold(builder, |all, it| all.tool(it)).start().await?)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().with_max_level(LevelFilter::WARN).with_writer(std::io::stderr).init();
    let durable = open(serde_json::from_str(&std::env::args().nth(1).unwrap_or_default())?).await?;
    let mut terminate = signal(SignalKind::terminate())?;

    let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false);
    let (node, sessions) = (durable.clone(), Arc::new(NeverSessionManager::default()));
    let service = StreamableHttpService::new(move || Ok(node.wrap(NoOtherTools)), sessions, config);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/mcp", listener.local_addr()?);
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (socket, service) =
                (TokioIo::new(socket), TowerToHyperService::new(service.clone()));
            tokio::spawn(
                hyper::server::conn::http1::Builder::new().serve_connection(socket, service),
            );
        }
    });

    terminate.recv().await;
    let (closed, ()) = tokio::join!(biased; durable.close(None), async { println!("closing") });
    Ok(closed?)
}
