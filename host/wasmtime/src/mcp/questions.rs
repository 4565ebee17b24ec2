//! Which questions a client can be asked, and which answers fit them.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{RpcError, rule, wit};

/// The few members of a question that the rule needs. The rest may be large, and is skipped.
#[derive(Default, Deserialize)]
struct Outline {
    method: String,
    params: Option<Params>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params {
    mode: Option<String>,
    tools: Option<IgnoredAny>,
    tool_choice: Option<IgnoredAny>,
}

/// Refuses a question, `{"method":…,"params":…}`, that a client with these capabilities must not
/// be sent.
pub fn check_question(request: &str, capabilities: &str) -> Result<(), RpcError> {
    let Outline { method, params } = serde_json::from_str(request)
        .map_err(|cause| RpcError::internal(format!("the question is malformed: {cause}")))?;
    let Params { mode, tools, tool_choice } = params.unwrap_or_default();
    let kind = wit::QuestionKind { method, mode, uses_tools: tools.or(tool_choice).is_some() };
    Ok(rule(|mcp, store| mcp.call_check_question(store, &kind, &capabilities.into()))??)
}

/// Refuses a response that does not fit its question, saying what to correct.
pub fn check_answer(request: &str, response: &str) -> Result<(), RpcError> {
    Ok(rule(|mcp, store| mcp.call_check_answer(store, &request.into(), &response.into()))??)
}
