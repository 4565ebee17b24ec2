//! What an operator chooses about a gateway.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::BoxStream;
use http::HeaderMap;
use url::Url;

/// The MCP server that a gateway stands in front of.
#[derive(Clone)]
pub enum Upstream {
    /// A program that speaks MCP on its standard input and output.
    Command {
        /// The program, looked up on `PATH`.
        program: OsString,
        /// Its arguments.
        args: Vec<OsString>,
    },
    /// A Streamable HTTP or HTTP+SSE endpoint.
    Http {
        /// Where it listens.
        url: Url,
        /// Sent with every request. No header of a client's is.
        headers: HeaderMap,
    },
    /// A server in the gateway's own process, such as the [demo](crate::demo::upstream).
    InProcess(InProcess),
}

/// Serves one connection: it takes the JSON-RPC messages to the server, and gives the server's.
pub type InProcess =
    Arc<dyn Fn(BoxStream<'static, String>) -> BoxStream<'static, String> + Send + Sync>;

/// When a tool call becomes a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskMode {
    /// When the tool has neither finished nor asked within [`Options::task_after`].
    #[default]
    Auto,
    /// Before the tool starts, for every client that supports tasks.
    Always,
    /// Like `Always`, and other clients are refused.
    Required,
    /// Never.
    Never,
}

impl FromStr for TaskMode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "auto" => Ok(Self::Auto),
            "always" => Ok(Self::Always),
            "required" => Ok(Self::Required),
            "never" => Ok(Self::Never),
            _ => Err(format!("{text:?} is not a task mode: use auto, always, required or never")),
        }
    }
}

/// What one tool has in place of the gateway's options.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ToolOptions {
    /// How long its tasks may stay unfinished.
    pub ttl: Option<mcp_durable::Ttl>,
    /// How long its finished tasks are kept.
    pub keep: Option<Duration>,
    /// The most of its calls that run at once, over all nodes of the service.
    pub concurrency: Option<u32>,
}

/// A gateway's options. Start from [`Options::new`], then set fields.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// The server behind the gateway.
    pub upstream: Upstream,
    /// The service. By default, the upstream's name plus a digest of its set-up: the command,
    /// folder and `upstream_env`, or the URL and headers.
    pub service: Option<String>,
    /// Whether the environment that a command inherits is part of its set-up too, as it is for a
    /// desktop client's entry. False.
    pub environment_is_setup: bool,
    /// The audience of clients' tokens. An owner reaches a task only through a gateway with the
    /// same audience, and the same upstream name or `service`.
    pub audience: Option<String>,
    /// The mode of tools that `tool_modes` does not name. `Auto`.
    pub task_mode: TaskMode,
    /// The modes of single tools.
    pub tool_modes: BTreeMap<String, TaskMode>,
    /// How long `Auto` waits for a tool before its call becomes a task. 500 ms.
    pub task_after: Duration,
    /// The other options of single tools.
    pub tools: BTreeMap<String, ToolOptions>,
    /// Tools that are safe to run again at any time, whatever their hints say.
    pub repeatable: BTreeSet<String>,
    /// Tools that are never run again, whatever their hints or `repeatable` say.
    pub not_repeatable: BTreeSet<String>,
    /// The most tool calls that run at once, over all nodes of the service. No limit.
    pub concurrency: Option<u32>,
    /// The most tool calls that run at once on this node. 10,000.
    pub max_running: u32,
    /// Whether this node runs tasks. If not, it only stores and serves them. True.
    pub runs_tasks: bool,
    /// Tells the upstream whose request it is serving. False.
    pub pass_owner: bool,
    /// Whether the gateway will serve one client, on standard input and output. Stored tasks then
    /// wait until that client has said what it can do and which roots it allows. False.
    pub stdio: bool,
    /// Gives each concurrent call its own upstream process. False.
    pub isolate: bool,
    /// The most upstream processes at once, besides the shared one. 64.
    pub max_processes: usize,
    /// Gives clients with no task support a task id for a long call, and tools that list, wait
    /// for and cancel tasks. False.
    pub task_tools: bool,
    /// With `task_tools`, lets the model fill in forms that its client cannot show. False.
    pub model_answers: bool,
    /// How long the upstream may take to start and introduce itself. 60 seconds.
    pub start_timeout: Duration,
    /// The longest that a shutdown waits for running tools. No limit.
    pub grace: Duration,
    /// Whether `DATABASE_URL`, `PG*` and the OTLP exporter's headers are the gateway's own, and so
    /// are kept out of the upstream's environment. True.
    pub hide_standard_env: bool,
    /// Names of further variables to keep out of it. `MCP_DURABLE_*` always are.
    pub hidden_env: BTreeSet<OsString>,
    /// Variables to set in the upstream's environment, even if they would be hidden.
    pub upstream_env: BTreeMap<OsString, OsString>,
    /// Where an upstream process writes its standard error. By default, this process's.
    pub upstream_stderr: Option<std::sync::Arc<std::os::fd::OwnedFd>>,
    /// The cache policy of each method. It narrows an upstream's hints, and stands in for missing
    /// ones. Without one, a result with no hints is not cached.
    pub cache: BTreeMap<String, mcp_durable::cache::Policy>,
    /// The largest message from a client. It is also given to the store. 16 MiB.
    pub max_request_bytes: usize,
    /// The largest result from the upstream. It is also given to the store. 64 MiB.
    pub max_result_bytes: usize,
    /// The deepest nesting in a client's message. It is also given to the store. 100.
    pub max_json_depth: u32,
    /// The memory for large requests, results and replies, which owners share fairly. It is also
    /// given to the store. 256 MiB.
    pub max_queued_bytes: usize,
    /// The most tool calls of one owner that run at once on this node. 1,000.
    pub max_running_per_owner: u32,
    /// The most tasks and resources that one owner is subscribed to on this node. 20,000.
    pub max_subscriptions_per_owner: u32,
    /// How long an HTTP client may pause while it sends or reads, and how long its large request
    /// waits for memory. 60 seconds.
    pub client_timeout: Duration,
}

impl Options {
    /// The variables of this process that an upstream process inherits.
    pub fn inherited_env(&self) -> BTreeMap<OsString, OsString> {
        let is_hidden = |name: &OsString| {
            let text = name.to_string_lossy();
            let is_standard = text == "DATABASE_URL"
                || text.starts_with("PG")
                || text.starts_with("OTEL_EXPORTER_OTLP_") && text.ends_with("HEADERS");
            self.hide_standard_env && is_standard
                || text.starts_with("MCP_DURABLE_")
                || self.hidden_env.contains(name)
        };
        std::env::vars_os().filter(|(name, _)| !is_hidden(name)).collect()
    }

    /// The defaults, for this upstream.
    pub fn new(upstream: Upstream) -> Self {
        Self {
            upstream,
            service: None,
            environment_is_setup: false,
            audience: None,
            task_mode: TaskMode::Auto,
            tool_modes: BTreeMap::new(),
            task_after: Duration::from_millis(500),
            tools: BTreeMap::new(),
            repeatable: BTreeSet::new(),
            not_repeatable: BTreeSet::new(),
            concurrency: None,
            max_running: 10_000,
            runs_tasks: true,
            pass_owner: false,
            stdio: false,
            isolate: false,
            max_processes: 64,
            task_tools: false,
            model_answers: false,
            start_timeout: Duration::from_secs(60),
            grace: Duration::MAX,
            hide_standard_env: true,
            upstream_stderr: None,
            hidden_env: BTreeSet::new(),
            upstream_env: BTreeMap::new(),
            cache: BTreeMap::new(),
            max_request_bytes: 16 << 20,
            max_result_bytes: 64 << 20,
            max_json_depth: 100,
            max_queued_bytes: 256 << 20,
            max_running_per_owner: 1000,
            max_subscriptions_per_owner: 20_000,
            client_timeout: Duration::from_secs(60),
        }
    }
}
