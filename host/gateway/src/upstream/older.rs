//! Putting what an older upstream says into the current revision's form.

use super::call::{Caller, Request};
use super::peer::Peer;
use crate::wire::{Json, Object, Outcome, RpcError, protocol};
use mcp_durable::mcp;

/// The error by which an upstream of 2025-11-25 asks the user to visit a URL and try again.
const URL_ELICITATION_REQUIRED: i64 = -32042;
/// Starts the key of each question that is made from that error.
const URL_KEY: &str = "mcp-durable/url-";

/// What translating a reply needs of its request, so that the arguments need not be kept.
pub struct Translation {
    is_list: bool,
    is_tool_list: bool,
    /// The client's capabilities, if it must get a URL elicitation as a question.
    capabilities: Option<Json>,
    caller: Option<Caller>,
}

impl Translation {
    /// Makes a request fit for an older upstream. It fails if the request should not be sent.
    pub fn begin(request: &mut Request) -> Result<Self, RpcError> {
        // An older upstream takes no answers this way, but `finish` may have asked for some.
        let answers = request.params.remove("inputResponses").and_then(|it| it.object());
        let declines = |(key, answer): (Json, &Json)| {
            let accepts =
                answer.object().is_some_and(|it| it.string("action").as_deref() == Some("accept"));
            key.string().is_some_and(|key| key.starts_with(URL_KEY)) && !accepts
        };
        if answers.is_some_and(|answers| answers.members().any(declines)) {
            return Err(RpcError::internal(
                "the user declined to open the URL that the upstream requires",
            ));
        }
        let becomes_question = request.session.is_none() && protocol::is_call(&request.method);
        let capabilities = request.meta.get(protocol::CAPABILITIES).filter(|_| becomes_question);
        Ok(Self {
            is_list: request.method.ends_with("/list"),
            is_tool_list: request.method == "tools/list",
            capabilities: capabilities.map(|it| Json::raw(it.text().into())),
            caller: request.caller(),
        })
    }

    pub fn finish(self, peer: &Peer, outcome: Outcome) -> Outcome {
        match outcome {
            Ok(mut result) => {
                if self.is_list {
                    end_list(&mut result);
                }
                if self.is_tool_list {
                    make_callable(&mut result);
                }
                Ok(result)
            }
            Err(error) if error.code() == URL_ELICITATION_REQUIRED => {
                self.url_questions(peer, error)
            }
            Err(error) => Err(error),
        }
    }

    fn url_questions(self, peer: &Peer, error: RpcError) -> Outcome {
        let listed =
            error.object().object("data").and_then(|data| data.get("elicitations")?.items());
        let elicitations: Vec<_> = listed.iter().flatten().filter_map(Json::object).collect();
        let Some(capabilities) = self.capabilities.filter(|_| !elicitations.is_empty()) else {
            // An older client understands the error, and waits to hear that the visit is over.
            let ids = elicitations.iter().filter_map(|it| it.string("elicitationId"));
            for (id, caller) in ids.zip(self.caller.iter().cycle()) {
                peer.expect_completion(id.into(), caller.clone());
            }
            return Err(error);
        };
        let question = |(index, mut params): (usize, Object)| {
            params.remove("elicitationId");
            params.set("mode", "url");
            let question: Json =
                Object::new().with("method", "elicitation/create").with("params", params).into();
            mcp::check_question(question.text(), capabilities.text())?;
            Ok((Json::from(format!("{URL_KEY}{index}").as_str()), question))
        };
        let questions: Result<Object, RpcError> =
            elicitations.into_iter().enumerate().map(question).collect();
        Ok(Object::new().with("resultType", "input_required").with("inputRequests", questions?))
    }
}

/// Many older servers end a list with an empty cursor. Since 2026-07-28 that is a cursor like any other.
pub fn end_list(page: &mut Object) {
    if page.string("nextCursor").is_some_and(|cursor| cursor.is_empty()) {
        page.remove("nextCursor");
    }
}

/// A client refuses to call a tool that requires a task of 2025-11-25, but the gateway starts that
/// task for it.
fn make_callable(page: &mut Object) {
    let Some(tools) = page.get("tools").filter(|it| it.text().contains("taskSupport")) else {
        return;
    };
    let relax = |tool: &Json| {
        let mut tool = tool.object()?;
        let mut execution = tool.object("execution")?;
        (execution.string("taskSupport")? == "required").then_some(())?;
        execution.set("taskSupport", "forbidden");
        tool.set("execution", execution);
        Some(Json::from(tool))
    };
    if let Some(tools) = tools.items() {
        let tools: Vec<_> = tools.into_iter().map(|tool| relax(&tool).unwrap_or(tool)).collect();
        page.set("tools", Json::array(tools));
    }
}
