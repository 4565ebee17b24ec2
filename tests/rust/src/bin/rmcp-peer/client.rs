//! A client on rmcp, with tasks. `tests/differential/clients/remote.js` describes how it is driven.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rmcp::model::*;
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext, RoleClient,
    RunningService, Service, ServiceError,
};
use rmcp::transport::StreamableHttpClientTransport;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::Notify;

use crate::model;

static USER: LazyLock<Value> = LazyLock::new(|| {
    let text = include_str!("../../../../differential/clients/user.json");
    serde_json::from_str(text).expect("user.json is JSON")
});

/// Answers the server's questions, and reports all that it sees.
#[derive(Clone)]
struct Handler {
    session: u64,
    bare: bool,
    roots: Arc<Mutex<Value>>,
}

impl Handler {
    fn emit(&self, event: Value) {
        println!("{}", json!({ "session": self.session, "event": event }));
    }

    fn notified(&self, notification: &ServerNotification) {
        let Value::Object(mut fields) = json!(notification) else { return };
        let mut params = fields.remove("params").unwrap_or_default();
        if let ServerNotification::ProgressNotification(_) = notification {
            params["progressToken"].take();
            return self.emit(json!({ "progress": params }));
        }
        self.emit(json!({ "notification": fields["method"], "params": params }));
    }

    fn answer(&self, question: &Value) -> Value {
        let params = &question["params"];
        self.emit(json!({ "question": question["method"], "params": params }));
        match question["method"].as_str() {
            Some("roots/list") => json!({ "roots": *self.roots.lock().unwrap() }),
            Some("sampling/createMessage") => USER["sample"].clone(),
            _ if params["mode"] == "url" => USER["url"].clone(),
            _ if params["message"] == "Decline?" => USER["declined"].clone(),
            _ => USER["form"].clone(),
        }
    }

    fn answer_all(&self, questions: InputRequests) -> InputResponses {
        questions.into_iter().map(|(key, question)| (key, self.answer(&json!(question)))).collect()
    }
}

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        match request {
            ServerRequest::PingRequest(_) => Ok(ClientResult::empty(())),
            _ if self.bare => Err(ErrorData::invalid_request("Not supported", None)),
            question => Ok(model(self.answer(&json!(question)))),
        }
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        self.notified(&notification);
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let mut capabilities = if self.bare { json!({}) } else { USER["capabilities"].clone() };
        capabilities["extensions"]["io.modelcontextprotocol/tasks"] = json!({});
        ClientConfig::new(model(capabilities), Implementation::new("differential", "1"))
    }
}

#[derive(Default)]
struct Session {
    client: OnceLock<RunningService<RoleClient, Handler>>,
    cancelled: Notify,
}

impl Session {
    fn client(&self) -> &RunningService<RoleClient, Handler> {
        self.client.get().expect("connect is the first operation")
    }

    fn greeting(&self) -> Value {
        json!(self.client().peer_info().as_deref())
    }

    fn is_current(&self) -> bool {
        self.greeting()["protocolVersion"] == json!(ProtocolVersion::V_2026_07_28)
    }

    async fn connect(&self, given: &Value) -> Result<Value> {
        let handler = Handler {
            session: model(given["session"].clone()),
            bare: given["bare"] == true,
            roots: Arc::new(Mutex::new(given["roots"].clone())),
        };
        let lifecycle = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(ProtocolVersion::V_2025_11_25),
        };
        let client = if let Some(url) = given["url"].as_str() {
            let transport = StreamableHttpClientTransport::from_uri(url);
            handler.serve_with_lifecycle(transport, lifecycle).await?
        } else {
            let command: Vec<String> = model(given["command"].clone());
            let mut child = tokio::process::Command::new(&command[0]);
            let child = child.args(&command[1..]).stdin(Stdio::piped()).stdout(Stdio::piped());
            let child = child.spawn()?;
            let pipes = child.stdout.zip(child.stdin).context("the child has no pipes")?;
            handler.serve_with_lifecycle(pipes, lifecycle).await?
        };
        self.client.get_or_init(|| client);
        let greeting = self.greeting();
        if greeting["capabilities"]["logging"].is_object() && !self.is_current() {
            self.client().set_level(model(json!({ "level": "info" }))).await?;
        }
        Ok(json!({
            "current": self.is_current(),
            "serverInfo": greeting["serverInfo"],
            "instructions": greeting["instructions"],
            "capabilities": greeting["capabilities"],
        }))
    }

    async fn send(&self, given: &Value) -> Result<Value> {
        let (client, params) = (self.client(), given["params"].clone());
        Ok(match given["method"].as_str().unwrap_or_default() {
            "tools/list" => json!(client.list_tools(model(params)).await?),
            "prompts/list" => json!(client.list_prompts(model(params)).await?),
            "resources/list" => json!(client.list_resources(model(params)).await?),
            "resources/templates/list" => {
                json!(client.list_resource_templates(model(params)).await?)
            }
            "resources/read" => json!(client.read_resource(model(params)).await?),
            "prompts/get" => json!(client.get_prompt(model(params)).await?),
            "completion/complete" => json!(client.complete(model(params)).await?),
            method => {
                let request = CustomRequest::new(method, Some(params));
                json!(client.send_request(ClientRequest::CustomRequest(request)).await?)
            }
        })
    }

    async fn call(&self, mut params: Value) -> Result<Value> {
        let client = self.client();
        if self.is_current() {
            params["_meta"]["io.modelcontextprotocol/logLevel"] = json!("info");
        }
        let mut call: CallToolRequestParams = model(params);
        loop {
            // Dropping a request's future is how rmcp cancels it.
            let response = tokio::select! {
                response = client.call_tool_once(call.clone()) => response?,
                () = self.cancelled.notified() => bail!("cancelled"),
            };
            match response {
                CallToolResponse::Complete(result) => return Ok(json!(result)),
                CallToolResponse::Task(created) => return self.follow(&created.task.task_id).await,
                CallToolResponse::InputRequired(asked) => {
                    let answers = asked.input_requests.map(|all| client.service().answer_all(all));
                    (call.input_responses, call.request_state) = (answers, asked.request_state);
                }
                other => bail!("unexpected {other:?}"),
            }
        }
    }

    async fn follow(&self, id: &str) -> Result<Value> {
        let client = self.client();
        client.service().emit(json!({ "task": true }));
        loop {
            match client.get_task(GetTaskParams::new(id)).await?.task.payload {
                TaskPayload::Working => tokio::select! {
                    () = tokio::time::sleep(Duration::from_millis(10)) => {}
                    () = self.cancelled.notified() => {
                        client.cancel_task(CancelTaskParams::new(id)).await?;
                    }
                },
                TaskPayload::InputRequired { input_requests } => {
                    let answers = client.service().answer_all(input_requests);
                    client.update_task(UpdateTaskParams::new(id, answers)).await?;
                }
                TaskPayload::Completed { result } => {
                    return Ok(json!(serde_json::from_value::<CallToolResult>(json!(result))?));
                }
                TaskPayload::Failed { error } => bail!(ServiceError::McpError(model(json!(error)))),
                _ => bail!("cancelled"),
            }
        }
    }

    async fn subscribe(&self, uri: &Value) -> Result<()> {
        let client = self.client();
        if self.is_current() {
            let filter = json!({ "toolsListChanged": true, "resourceSubscriptions": [uri] });
            let mut subscription = client.listen(model(filter)).await?;
            let handler = client.service().clone();
            tokio::spawn(async move {
                while let Ok(Some(notification)) = subscription.next().await {
                    handler.notified(&notification);
                }
            });
        } else if self.greeting()["capabilities"]["resources"]["subscribe"] == true {
            client.subscribe(model(json!({ "uri": uri }))).await?;
        }
        Ok(())
    }

    async fn perform(&self, given: &Value) -> Result<Value> {
        match given["operation"].as_str().unwrap_or_default() {
            "connect" => return self.connect(given).await,
            "send" => return self.send(given).await,
            "call" => return self.call(given["params"].clone()).await,
            "cancel" => self.cancelled.notify_one(),
            "subscribe" => self.subscribe(&given["uri"]).await?,
            "setRoots" => {
                *self.client().service().roots.lock().unwrap() = given["roots"].clone();
                if !self.is_current() {
                    self.client().notify_roots_list_changed().await?;
                }
            }
            "close" => self.client.get().into_iter().for_each(|c| c.cancellation_token().cancel()),
            other => bail!("no operation {other}"),
        }
        Ok(Value::Null)
    }
}

pub async fn serve() -> Result<()> {
    mcp_durable_gateway::auth::install_tls_provider();
    let mut sessions = HashMap::<u64, Arc<Session>>::new();
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let given: Value = serde_json::from_str(&line)?;
        let session = sessions.entry(model(given["session"].clone())).or_default().clone();
        tokio::spawn(async move {
            let (key, value) = match session.perform(&given).await {
                Ok(result) => ("result", result),
                Err(error) => match error.downcast_ref() {
                    Some(ServiceError::McpError(error)) => ("error", json!(error)),
                    _ => ("error", json!({ "message": error.to_string() })),
                },
            };
            println!("{}", json!({ "id": given["id"], key: value }));
        });
    }
    Ok(())
}
