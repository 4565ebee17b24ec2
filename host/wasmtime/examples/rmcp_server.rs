//! An rmcp server on standard input and output, with durable tasks, a handle and cache policies.
//!
//! `DATABASE_URL=… cargo run --package mcp-durable --example rmcp_server --features rmcp [OWNER [SCHEMA]]`

use std::time::Duration;

use mcp_durable::handles::{Handles, Payload, Terms};
use mcp_durable::rmcp::{Durable, TaskContext, TaskTool};
use mcp_durable::{Builder, cache};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{
    CallToolResult, ContentBlock, ElicitRequest, ElicitRequestParams, ElicitResult,
    ElicitationAction, ElicitationSchema, InputRequest,
};
use rmcp::{ErrorData, ServerHandler, ServiceExt, schemars, tool, tool_handler, tool_router};
use serde::{Deserialize, Serialize};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let owner = arguments.next().unwrap_or_else(|| "local".into());
    let url = std::env::var("DATABASE_URL").map_err(|_| "DATABASE_URL is not set")?;
    let store = Builder::url(&url)?.service("shop").configure(|it| it.schema = arguments.next());
    let store = store.open().await?;
    let shop = Shop { handles: store.handles().clone(), owner: owner.clone() };

    // Over HTTP, the owner would come from what your authentication put in `request.extensions`.
    let durable = Durable::builder(store, move |_request| Ok(owner.clone()))
        .tool(TaskTool::new("stocktake", "Counts the shelves", stocktake).repeatable())
        .tool(TaskTool::new("order", "Orders an item, once confirmed", order))
        .tool(
            TaskTool::new("refund", "Refunds an item, once approved", refund)
                .resumable()
                .required(),
        )
        .cache("tools/list", cache::preset("tools/list").ok_or("no preset")?)
        .start()
        .await?;
    durable.wrap(shop).serve(rmcp::transport::stdio()).await?.waiting().await?;
    // The only client has gone. Tools get a second to finish; the repeatable ones then go on elsewhere.
    Ok(durable.close(Some(Duration::from_secs(1))).await?)
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Stocktake {
    shelves: u32,
}

/// Reports its progress. It changes nothing, so another node may start it again.
async fn stocktake(count: Stocktake, task: TaskContext) -> Result<CallToolResult, ErrorData> {
    for shelf in 1..=count.shelves {
        task.set_message(format!("shelf {shelf}")).await?;
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(text(format!("counted {} shelves", count.shelves)))
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
struct Item {
    name: String,
}

/// Asks, and waits on this node for an answer sent to any.
async fn order(item: Item, task: TaskContext) -> Result<CallToolResult, ErrorData> {
    let answer: ElicitResult =
        task.ask("confirm", confirm(format!("Order {}?", item.name))).await?;
    match answer.action {
        ElicitationAction::Accept => Ok(text(format!("ordered {}", item.name))),
        _ => Err(ErrorData::invalid_request("the order was not confirmed", None)),
    }
}

/// Approval may take days. The tool is resumable, so it waits with no node, and is then replayed
/// wherever one is alive.
async fn refund(item: Item, task: TaskContext) -> Result<CallToolResult, ErrorData> {
    let cents = task.step("price", || async { Ok(item.name.len() * 100) }).await?;
    let answer: ElicitResult =
        task.ask("approve", confirm(format!("Refund {cents} cents?"))).await?;
    if answer.action != ElicitationAction::Accept {
        return Ok(text("refunded nothing".into()));
    }
    let receipt = task.step_once("pay", || async { Ok(format!("refunded {cents} cents")) }).await?;
    Ok(text(receipt))
}

fn confirm(message: String) -> InputRequest {
    let requested_schema = ElicitationSchema::new(Default::default());
    let form = ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema };
    InputRequest::Elicitation(ElicitRequest::new(form))
}

fn text(text: String) -> CallToolResult {
    CallToolResult::success(vec![ContentBlock::text(text)])
}

/// The server as it was before, whose ordinary tools pass state through a handle.
struct Shop {
    handles: Handles,
    owner: String,
}

impl Payload for Item {
    const PURPOSE: &'static str = "shop/reservation";
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Reservation {
    handle: String,
}

#[tool_router]
impl Shop {
    #[tool(description = "Reserves an item for an hour, and gives a handle for `collect`")]
    async fn reserve(&self, Parameters(item): Parameters<Item>) -> Result<String, ErrorData> {
        let terms = Terms::new(Duration::from_secs(3600)).owner(self.owner.as_str());
        Ok(self.handles.mint(&item, terms.single_use()).await?)
    }

    #[tool(description = "Collects a reserved item")]
    async fn collect(&self, Parameters(it): Parameters<Reservation>) -> Result<String, ErrorData> {
        let item: Item = self.handles.read(&it.handle, Some(&self.owner)).await?;
        Ok(format!("collected {}", item.name))
    }
}

#[tool_handler]
impl ServerHandler for Shop {}
