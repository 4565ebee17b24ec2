//! `tools/call` for a tool that runs as a task.

use rmcp::ErrorData;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, CreateTaskResult,
};
use rmcp::service::{RequestContext, RoleServer};

use super::ordinary::OrdinaryCall;
use super::runner::{Invocation, Runner};
use super::tool::TaskTool;
use super::wire::{detailed, to_json};
use crate::mcp;
use crate::trace::TraceContext;

const IDEMPOTENCY_KEY: &str = "mcp-durable/idempotencyKey";

pub(super) async fn call(
    runner: &Runner,
    tool: &TaskTool,
    owner: &str,
    params: CallToolRequestParams,
    request: RequestContext<RoleServer>,
) -> Result<CallToolResponse, ErrorData> {
    let capabilities = request.client_capabilities().unwrap_or_default();
    let takes_tasks = capabilities.supports_tasks();
    // A passive store cannot wait for a task, so only a client that polls can use it.
    if !takes_tasks && (tool.required || runner.store.is_passive()) {
        return Err(mcp::tasks_required().into());
    }
    let arguments = params.arguments.unwrap_or_default();
    let key = idempotency_key(&request)?;
    let ordinary = OrdinaryCall {
        runner,
        request: &request,
        owner,
        tool: &params.name,
        arguments: &arguments,
        has_key: key.is_some(),
    };
    if let Some(state) = &params.request_state {
        return Box::pin(ordinary.retry(state, params.input_responses.unwrap_or_default())).await;
    }

    let start = match (tool.prepare)(&arguments) {
        Ok(start) => start,
        // As a tool error, so that the model sees it and can try again.
        Err(cause) => {
            let text = ContentBlock::text(format!("invalid arguments: {cause}"));
            return Ok(CallToolResult::error(vec![text]).into());
        }
    };
    let invocation = Invocation {
        start,
        owner: owner.into(),
        capabilities: to_json(&capabilities)?,
        trace: TraceContext::extract(&to_json(&request.meta)?),
    };
    let _replying = (!takes_tasks).then(|| runner.replies.token());
    let task = runner.create(tool, &to_json(&arguments)?, key, invocation).await?;
    if takes_tasks {
        return Ok(CreateTaskResult::new(detailed(task)?.task).into());
    }
    Box::pin(ordinary.follow(&task.id)).await
}

fn idempotency_key(request: &RequestContext<RoleServer>) -> Result<Option<String>, ErrorData> {
    let in_header = || {
        let header =
            request.extensions.get::<http::request::Parts>()?.headers.get("idempotency-key");
        header.map(|key| key.to_str().ok())
    };
    let key = request.meta.get(IDEMPOTENCY_KEY).map(|key| key.as_str()).or_else(in_header);
    let not_text =
        || ErrorData::invalid_params(format!("{IDEMPOTENCY_KEY} must be a string"), None);
    key.map(|key| key.map(Into::into).ok_or_else(not_text)).transpose()
}
