//! A server on rmcp. `tests/differential/servers/journal.js` describes its command line.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rmcp::model::*;
use rmcp::service::{RequestContext, RoleServer, SubscriptionContext};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tokio::sync::broadcast;

use crate::model;

type Context = RequestContext<RoleServer>;
type Reply<T> = Result<T, ErrorData>;

#[derive(Clone)]
struct Server {
    journal: String,
    changes: broadcast::Sender<()>,
}

fn say(text: &str) -> CallToolResponse {
    model::<CallToolResult>(json!({ "content": [{ "type": "text", "text": text }] })).into()
}

fn failed(error: impl ToString) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}

fn is_current(context: &Context) -> bool {
    context.protocol_version() == Some(ProtocolVersion::V_2026_07_28)
}

impl Server {
    fn note(&self, entry: Value) {
        let file = std::fs::File::options().append(true).create(true).open(&self.journal);
        let line = format!("{entry}\n");
        file.and_then(|mut file| file.write_all(line.as_bytes())).expect("the journal is writable");
    }

    async fn hold(&self, context: &Context) -> CallToolResponse {
        self.note(json!("holding"));
        while !Path::new(&format!("{}.release", self.journal)).exists() {
            if context.ct.is_cancelled() {
                self.note(json!("cancelled"));
                break;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        say("released")
    }

    /// Asks a current client in the result, and an older one with a request.
    async fn ask(
        &self,
        call: CallToolRequestParams,
        context: &Context,
        question: Value,
    ) -> Reply<CallToolResponse> {
        let answer = match call.input_responses.and_then(|mut answers| answers.remove("only")) {
            Some(answer) => answer,
            None if is_current(context) => {
                let questions = model(json!({ "only": question }));
                return Ok(InputRequiredResult::from_input_requests(questions).into());
            }
            None => json!(context.peer.send_request(model(question)).await.map_err(failed)?),
        };
        self.note(json!({ "answer": answer }));
        Ok(say("answered"))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = json!({
            "tools": { "listChanged": true }, "resources": {}, "prompts": {}, "completions": {},
        });
        ServerConfig::new(model(capabilities))
            .with_server_info(Implementation::new("rmcp", "1.0.0"))
            .with_instructions("Be brief.")
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Reply<ListToolsResult> {
        let tool = |name: &str| json!({ "name": name, "inputSchema": { "type": "object" } });
        let shaped = |name: &str, kind: &str| {
            let mut tool = tool(name);
            tool["outputSchema"] = json!({ "type": kind });
            tool
        };
        Ok(model(if page.is_some_and(|page| page.cursor.is_some()) {
            json!({ "tools": [shaped("shape_object", "object"), shaped("shape_array", "array")] })
        } else {
            let names = ["echo", "fail", "hold", "progress", "form", "sample", "roots", "change"];
            json!({ "tools": names.map(tool), "nextCursor": "shapes" })
        }))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: Context,
    ) -> Reply<CallToolResponse> {
        let arguments = json!(call.arguments);
        let question = match &*call.name {
            "echo" => {
                let text = arguments["text"].as_str();
                let text = text.ok_or(ErrorData::invalid_params("No text", None))?;
                self.note(json!({ "text": text, "meta": json!(context.meta)["example.com/note"] }));
                return Ok(say(text));
            }
            "shape_object" => return Ok(CallToolResult::structured(json!({ "a": 1 })).into()),
            "shape_array" => return Ok(CallToolResult::structured(json!([1, 2])).into()),
            "fail" => return Err(ErrorData::internal_error("out of paper", Some(json!([2])))),
            "hold" => return Ok(self.hold(&context).await),
            "progress" => {
                for step in 1..=3 {
                    let Some(token) = context.meta.get_progress_token() else { break };
                    let report = json!({ "progressToken": token, "progress": step, "total": 3 });
                    context.peer.notify_progress(model(report)).await.map_err(failed)?;
                }
                return Ok(self.hold(&context).await);
            }
            "change" => {
                if is_current(&context) {
                    self.changes.send(()).ok();
                } else {
                    context.peer.notify_tool_list_changed().await.map_err(failed)?;
                }
                return Ok(say("changed"));
            }
            "form" => json!({ "method": "elicitation/create", "params": {
                "mode": "form",
                "message": arguments["message"],
                "requestedSchema": { "type": "object", "properties": { "name": { "type": "string" } } },
            }}),
            "sample" => json!({ "method": "sampling/createMessage", "params": {
                "messages": [{ "role": "user", "content": { "type": "text", "text": "A colour?" } }],
                "maxTokens": 10,
            }}),
            "roots" => json!({ "method": "roots/list" }),
            _ => return Err(ErrorData::invalid_params("No such tool", None)),
        };
        self.ask(call, &context, question).await
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Reply<ListResourcesResult> {
        Ok(model(json!({ "resources": [{ "uri": "note://one", "name": "one" }] })))
    }

    async fn read_resource(
        &self,
        read: ReadResourceRequestParams,
        _: Context,
    ) -> Reply<ReadResourceResponse> {
        if read.uri != "note://one" {
            return Err(ErrorData::resource_not_found("No note", Some(json!({ "uri": read.uri }))));
        }
        let contents = json!({ "contents": [{ "uri": read.uri, "text": "one" }] });
        Ok(model::<ReadResourceResult>(contents).into())
    }

    async fn get_prompt(
        &self,
        get: GetPromptRequestParams,
        _: Context,
    ) -> Reply<GetPromptResponse> {
        let content = json!({ "type": "text", "text": format!("Greet {}", json!(get.arguments)) });
        let messages = json!({ "messages": [{ "role": "user", "content": content }] });
        Ok(model::<GetPromptResult>(messages).into())
    }

    async fn complete(&self, _: CompleteRequestParams, _: Context) -> Reply<CompleteResult> {
        Ok(model(json!({ "completion": { "values": ["Ada", "Alan"] } })))
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Reply<()> {
        let mut changes = self.changes.subscribe();
        loop {
            tokio::select! {
                () = context.cancelled() => return Ok(()),
                _ = changes.recv() => context.sink().notify_tool_list_changed().await.ok(),
            };
        }
    }
}

pub async fn serve(journal: &str, transport: &str) -> anyhow::Result<()> {
    let server = Server { journal: journal.into(), changes: broadcast::channel(16).0 };
    if transport == "stdio" {
        server.serve(rmcp::transport::stdio()).await?.waiting().await?;
        return Ok(());
    }
    let service = StreamableHttpService::new(
        move || Ok(server.clone()),
        Arc::new(LocalSessionManager::default()),
        StreamableHttpServerConfig::default(),
    );
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/mcp", listener.local_addr()?);
    loop {
        let (socket, _) = listener.accept().await?;
        socket.set_nodelay(true)?;
        let service = TowerToHyperService::new(service.clone());
        let builder = hyper::server::conn::http1::Builder::new();
        tokio::spawn(builder.serve_connection(TokioIo::new(socket), service));
    }
}
