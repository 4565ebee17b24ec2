//! An approval that can wait for days, on rmcp. See docs/approvals.md.

use rmcp::model::*;
use rmcp::service::{RequestContext, RoleServer};
use rmcp::{ErrorData, ServerHandler, ServiceExt};
use serde_json::{from_value, json};

struct Deploys;

impl ServerHandler for Deploys {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let schema = json!({ "type": "object", "properties": { "version": { "type": "string" } } });
        let deploy = Tool::new("deploy", "Deploys a version", object(schema));
        Ok(ListToolsResult::with_all_items(vec![deploy]))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(version) = call.request_state else {
            let arguments = json!(call.arguments);
            let missing = || ErrorData::invalid_params("version must be a string", None);
            let version = arguments["version"].as_str().ok_or_else(missing)?;
            let questions = json!({ "approval": { "method": "elicitation/create", "params": {
                "message": format!("Deploy {version}?"),
                "requestedSchema": { "type": "object", "properties": { "approved": { "type": "boolean" } } },
            }}});
            let questions = from_value(questions).expect("the question is well formed");
            // The state comes back with the answer. It records what exactly was put up for approval.
            return Ok(InputRequiredResult::new(Some(questions), Some(version.into())).into());
        };
        let answer = &json!(call.input_responses)["approval"];
        let approved = answer["action"] == "accept" && answer["content"]["approved"] == true;
        let text = if approved { format!("Deployed {version}") } else { "Not approved".into() };
        Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    Deploys.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}
