//! Drives the demo gateway at a URL with rmcp's client, and prints what it saw as JSON.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rmcp::model::*;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::StreamableHttpClientTransport;
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    mcp_durable_gateway::auth::install_tls_provider();
    let url = std::env::args().nth(1).context("usage: rmcp-client URL")?;
    let capabilities = ClientCapabilities::builder().enable_tasks().enable_elicitation().build();
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    let client = ClientConfig::new(capabilities, Implementation::from_build_env())
        .serve_with_lifecycle(
            StreamableHttpClientTransport::from_uri(url),
            ClientLifecycleMode::Discover { preferred_versions },
        )
        .await?;

    let start = async |name: &str, arguments: Value| {
        let call = serde_json::from_value(json!({ "name": name, "arguments": arguments }))?;
        match client.call_tool_once(call).await? {
            CallToolResponse::Task(created) => Ok(created.task.task_id),
            other => bail!("not a task: {other:?}"),
        }
    };
    let finish = async |id: &str| loop {
        let task = client.get_task(GetTaskParams::new(id)).await?.task;
        match task.payload {
            TaskPayload::Working => tokio::time::sleep(Duration::from_millis(50)).await,
            TaskPayload::InputRequired { input_requests } => {
                let response = json!({ "action": "accept", "content": { "name": "Ada" } });
                let responses = input_requests.into_keys().map(|key| (key, response.clone()));
                client.update_task(UpdateTaskParams::new(id, responses.collect())).await?;
            }
            TaskPayload::Completed { result } => {
                break anyhow::Ok(result["content"][0]["text"].clone());
            }
            _ => break Ok(json!(task.task.status)),
        }
    };

    let cancelled = start("countdown", json!({ "seconds": 600 })).await?;
    client.cancel_task(CancelTaskParams::new(&cancelled)).await?;
    let seen = json!({
        "finished": finish(&start("countdown", json!({ "seconds": 1 })).await?).await?,
        "greeted": finish(&start("greet", json!({})).await?).await?,
        "cancelled": finish(&cancelled).await?,
    });
    println!("{seen}");
    Ok(())
}
