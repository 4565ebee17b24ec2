//! rmcp's own client against processes of the `rmcp_server` example that share one schema.

use std::process::Stdio;
use std::time::Duration;

use mcp_durable_tests::schema::{in_schema, url};
use rmcp::model::*;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::{RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

struct Node {
    client: RunningService<RoleClient, ClientConfig>,
    process: Child,
}

impl Node {
    async fn start(schema: &str, owner: &str) -> Self {
        let capabilities =
            ClientCapabilities::builder().enable_tasks().enable_elicitation().build();
        Self::with(schema, owner, capabilities, ProtocolVersion::V_2026_07_28).await
    }

    async fn with(
        schema: &str,
        owner: &str,
        capabilities: ClientCapabilities,
        version: ProtocolVersion,
    ) -> Self {
        let example = std::env::current_exe().unwrap().with_file_name("../examples/rmcp_server");
        let mut process = Command::new(example)
            .args([owner, schema])
            .env("DATABASE_URL", url())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .expect("the examples are built");
        let pipes = (process.stdout.take().unwrap(), process.stdin.take().unwrap());
        let mode = match version == ProtocolVersion::V_2026_07_28 {
            true => ClientLifecycleMode::Discover { preferred_versions: vec![version.clone()] },
            false => ClientLifecycleMode::Initialize,
        };
        let config = ClientConfig::new(capabilities, Implementation::from_build_env());
        let client = config.with_protocol_version(version).serve_with_lifecycle(pipes, mode);
        Self { client: client.await.unwrap(), process }
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<CallToolResponse, ServiceError> {
        let call = serde_json::from_value(json!({ "name": tool, "arguments": arguments }));
        self.client.call_tool_once(call.unwrap()).await
    }

    async fn result(&self, tool: &str, arguments: Value) -> Value {
        match self.call(tool, arguments).await.unwrap() {
            CallToolResponse::Complete(result) => json!(result),
            other => panic!("not an ordinary result: {other:?}"),
        }
    }

    async fn task(&self, tool: &str, arguments: Value) -> String {
        match self.call(tool, arguments).await.unwrap() {
            CallToolResponse::Task(created) => created.task.task_id,
            other => panic!("not a task: {other:?}"),
        }
    }

    async fn until(&self, id: &str, holds: impl Fn(&Value) -> bool) -> Value {
        loop {
            let task = json!(self.client.get_task(GetTaskParams::new(id)).await.unwrap());
            if holds(&task) {
                return task;
            }
            let unfinished = task["status"] == "working" || task["status"] == "input_required";
            assert!(unfinished, "it ended otherwise: {task}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    async fn reaches(&self, id: &str, status: &str) -> Value {
        self.until(id, |task| task["status"] == status).await
    }

    async fn answer(&self, id: &str, key: &str, action: &str) -> Result<(), ServiceError> {
        let responses = [(key.into(), json!({ "action": action, "content": {} }))].into();
        self.client.update_task(UpdateTaskParams::new(id, responses)).await
    }
}

fn code<T: std::fmt::Debug>(outcome: Result<T, ServiceError>) -> i32 {
    match outcome {
        Err(ServiceError::McpError(error)) => error.code.0,
        other => panic!("not a JSON-RPC error: {other:?}"),
    }
}

fn text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap()
}

#[tokio::test]
async fn a_question_asked_on_one_node_is_answered_on_another_by_its_owner_alone() {
    in_schema(async |schema| {
        let (a, b) = (Node::start(schema, "ada").await, Node::start(schema, "ada").await);
        let stranger = Node::start(schema, "eve").await;
        let id = a.task("order", json!({ "name": "tea" })).await;
        let asking = b.reaches(&id, "input_required").await;
        assert_eq!(asking["inputRequests"]["q1"]["params"]["message"], "Order tea?");

        assert_eq!(code(stranger.client.get_task(GetTaskParams::new(&id)).await), -32602);
        assert_eq!(code(stranger.answer(&id, "q1", "decline").await), -32602);
        assert_eq!(code(stranger.client.cancel_task(CancelTaskParams::new(&id)).await), -32602);
        b.answer(&id, "q1", "accept").await.unwrap();
        assert_eq!(text(&b.reaches(&id, "completed").await["result"]), "ordered tea");

        let id = a.task("order", json!({ "name": "tea" })).await;
        b.reaches(&id, "input_required").await;
        b.answer(&id, "q1", "decline").await.unwrap();
        assert_eq!(b.reaches(&id, "failed").await["error"]["code"], -32600);

        let id = a.task("stocktake", json!({ "shelves": 1000 })).await;
        b.until(&id, |task| task["statusMessage"].is_string()).await;
        b.client.cancel_task(CancelTaskParams::new(&id)).await.unwrap();
        a.reaches(&id, "cancelled").await;
    })
    .await;
}

#[tokio::test]
async fn a_parked_task_resumes_after_its_node_is_killed() {
    in_schema(async |schema| {
        let mut a = Node::start(schema, "ada").await;
        let id = a.task("refund", json!({ "name": "tea" })).await;
        a.reaches(&id, "input_required").await;
        a.process.kill().await.unwrap();

        let b = Node::start(schema, "ada").await;
        b.answer(&id, "q1", "accept").await.unwrap();
        assert_eq!(text(&b.reaches(&id, "completed").await["result"]), "refunded 300 cents");
    })
    .await;
}

#[tokio::test]
async fn only_a_repeatable_tool_runs_again_when_its_node_leaves() {
    in_schema(async |schema| {
        let (mut a, b) = (Node::start(schema, "ada").await, Node::start(schema, "ada").await);
        let order = a.task("order", json!({ "name": "tea" })).await;
        let stocktake = a.task("stocktake", json!({ "shelves": 30 })).await;
        a.client.cancel().await.unwrap();
        assert!(a.process.wait().await.unwrap().success());

        let done = b.reaches(&stocktake, "completed").await;
        assert_eq!(text(&done["result"]), "counted 30 shelves");
        b.reaches(&order, "failed").await;
    })
    .await;
}

#[tokio::test]
async fn a_client_gets_only_what_it_declared() {
    in_schema(async |schema| {
        let asks = ClientCapabilities::builder().enable_elicitation().build();
        let older = Node::with(schema, "ada", asks, ProtocolVersion::V_2025_11_25).await;
        let counted = older.result("stocktake", json!({ "shelves": 2 })).await;
        assert_eq!(text(&counted), "counted 2 shelves");
        assert_eq!(older.result("stocktake", json!({ "shelves": "two" })).await["isError"], true);
        assert_eq!(code(older.call("order", json!({ "name": "tea" })).await), -32021);
        assert_eq!(code(older.call("refund", json!({ "name": "tea" })).await), -32021);
        assert_eq!(older.client.list_tools(None).await.unwrap().ttl_ms, None);

        let tasks = ClientCapabilities::builder().enable_tasks().build();
        let mute = Node::with(schema, "ada", tasks, ProtocolVersion::V_2026_07_28).await;
        let id = mute.task("order", json!({ "name": "tea" })).await;
        assert_eq!(mute.reaches(&id, "failed").await["error"]["code"], -32021);
    })
    .await;
}

#[tokio::test]
async fn the_wrapped_server_keeps_its_tools_and_gains_handles_and_a_cache_policy() {
    in_schema(async |schema| {
        let (a, b) = (Node::start(schema, "ada").await, Node::start(schema, "ada").await);
        let list = a.client.list_tools(None).await.unwrap();
        let names: Vec<&str> = list.tools.iter().map(|tool| tool.name.as_ref()).collect();
        assert_eq!(names, ["collect", "reserve", "order", "refund", "stocktake"]);
        assert_eq!((list.ttl_ms, list.cache_scope), (Some(900_000), Some(CacheScope::Public)));

        let reserved = a.result("reserve", json!({ "name": "tea" })).await;
        let reservation = json!({ "handle": text(&reserved) });
        assert_eq!(text(&b.result("collect", reservation.clone()).await), "collected tea");
        assert_eq!(code(a.call("collect", reservation).await), -32602);
    })
    .await;
}
