//! Every option, once. `layers` gives each its variable and its key in the config file.
//!
//! None has a default here: the library's defaults apply, and clap's carry the config file.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use crate::telemetry::LogFormat;
use clap::{Args, ValueHint};
use http::{HeaderName, HeaderValue};
use ipnet::IpNet;
use mcp_durable::Ttl;
use mcp_durable::cache::Policy;
use mcp_durable_gateway::TaskMode;
use url::Url;

use super::tool_settings::{self, ToolSettings};
use super::values::{self, Secret};

/// Every command takes these.
#[derive(Args)]
#[command(next_help_heading = "Every command")]
pub struct GlobalOptions {
    /// A TOML file of options, under the same names
    #[arg(long, global = true, value_name = "FILE", value_parser = values::path, value_hint = ValueHint::FilePath)]
    pub config: Option<PathBuf>,
    /// A Postgres URL or key=value string [default: $DATABASE_URL, or else a private Postgres]
    #[arg(long, global = true, value_name = "URL", value_parser = Secret(values::database_url))]
    pub database_url: Option<String>,
    /// Where the private Postgres keeps its data [default: the user's data folder]
    #[arg(long, global = true, value_name = "DIR", value_parser = values::path, value_hint = ValueHint::DirPath)]
    pub data_dir: Option<PathBuf>,
    /// The folder with the private Postgres's programs [default: found, or else downloaded]
    #[arg(long, global = true, value_name = "DIR", value_parser = values::path, value_hint = ValueHint::DirPath)]
    pub postgres_bin: Option<PathBuf>,
    /// The Postgres schema [default: public]
    #[arg(long, global = true, value_name = "NAME")]
    pub schema: Option<String>,
    /// The task table [default: mcp_durable_tasks]
    #[arg(long, global = true, value_name = "NAME")]
    pub table: Option<String>,
    /// The NOTIFY channel [default: mcp_durable]
    #[arg(long, global = true, value_name = "NAME")]
    pub channel: Option<String>,
    /// A file of keys for signing handles, one to a line; the first signs [default: the database's]
    #[arg(long, global = true, value_name = "FILE", value_parser = values::path, value_hint = ValueHint::FilePath)]
    pub keys_file: Option<PathBuf>,
    /// The keys themselves, which are refused as a flag
    #[arg(long, global = true, hide = true)]
    pub keys: Vec<String>,
    /// How log lines are written: text or json [default: text]
    #[arg(long, global = true, value_name = "FORMAT", hide_possible_values = true)]
    pub log_format: Option<LogFormat>,
    /// How long an ordinary statement may take [default: 5s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = values::milliseconds)]
    pub statement_timeout: Option<u64>,
    /// How long a call keeps trying when the database fails it [default: 2s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = values::milliseconds)]
    pub patience: Option<u64>,
}

#[derive(Args)]
pub struct ServeOptions {
    #[command(flatten)]
    pub upstream: UpstreamOptions,
    #[command(flatten)]
    pub clients: ClientOptions,
    #[command(flatten)]
    pub tasks: TaskOptions,
    #[command(flatten)]
    pub node: NodeOptions,
    #[command(flatten)]
    pub limits: LimitOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Upstream")]
pub struct UpstreamOptions {
    /// An MCP server that speaks on standard input and output, with its arguments
    #[arg(last = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
    /// An MCP server that speaks HTTP
    #[arg(long, value_name = "URL", value_parser = Secret(values::http_url))]
    pub upstream: Option<Url>,
    /// Serve the built-in demonstration tools
    #[arg(long)]
    pub demo: bool,
    /// A header for every request to --upstream; repeatable
    #[arg(long, value_name = "NAME: VALUE", value_delimiter = '\n', value_parser = Secret(values::header))]
    pub upstream_header: Vec<(HeaderName, HeaderValue)>,
    /// A variable to set for COMMAND, even one that is otherwise withheld; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = Secret(values::pair::<OsString>))]
    pub upstream_env: Vec<(String, OsString)>,
    /// Give each concurrent call its own COMMAND process
    #[arg(long)]
    pub isolate: bool,
    /// Tell the upstream whose request it is serving
    #[arg(long)]
    pub pass_owner: bool,
    /// A method's cache policy: preset, no-cache, or a TTL and scope such as "5m public"; repeatable
    #[arg(long, value_name = "METHOD=POLICY", value_delimiter = ',', value_parser = values::cache_policy)]
    pub cache: Vec<(String, Policy)>,
    /// How long the upstream may take to start [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    pub start_timeout: Option<Duration>,
}

#[derive(Args)]
#[command(next_help_heading = "Clients")]
pub struct ClientOptions {
    /// Serve Streamable HTTP at /mcp on this address [default: 127.0.0.1:5320]
    #[arg(long, value_name = "ADDR", value_parser = values::address)]
    pub listen: Option<SocketAddr>,
    /// Serve on standard input and output instead
    #[arg(long)]
    pub stdio: bool,
    /// Trust this header as the owner
    #[arg(long, value_name = "NAME")]
    pub auth_header: Option<HeaderName>,
    /// Addresses that may send --auth-header; repeatable [default: loopback]
    #[arg(long, value_name = "CIDR", value_delimiter = ',', value_parser = values::network)]
    pub trusted_proxy: Vec<IpNet>,
    /// Verify bearer JWTs from this issuer
    #[arg(long, value_name = "URL")]
    pub auth_issuer: Option<String>,
    /// Another `iss` that the same issuer puts in its tokens; repeatable
    #[arg(long, value_name = "URL", value_delimiter = ',', value_parser = values::trimmed)]
    pub auth_issuer_alias: Vec<String>,
    /// Where this node fetches the issuer's keys [default: from its metadata]
    #[arg(long, value_name = "URL", value_parser = values::http_url)]
    pub auth_jwks_url: Option<Url>,
    /// The audience that tokens must name; repeat it for other spellings
    #[arg(long, value_name = "AUD", value_delimiter = ',', value_parser = values::trimmed)]
    pub auth_audience: Vec<String>,
    /// Accept ID tokens too, for an issuer whose access tokens look like them
    #[arg(long)]
    pub auth_id_tokens: bool,
    /// A scope that tokens must have; repeatable
    #[arg(long, value_name = "SCOPE", value_delimiter = ',', value_parser = values::trimmed)]
    pub auth_scope: Vec<String>,
    /// The endpoint as OAuth clients reach it [default: the audience]
    #[arg(long, value_name = "URL", value_parser = values::http_url)]
    pub public_url: Option<Url>,
    /// A name to accept in Host, besides localhost and IP addresses; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = values::trimmed)]
    pub allow_host: Vec<String>,
    /// An origin whose web pages may call the gateway; repeatable
    #[arg(long, value_name = "ORIGIN", value_delimiter = ',', value_parser = values::trimmed)]
    pub allow_origin: Vec<String>,
    /// Addresses that may read /metrics; repeatable [default: loopback, or none with authentication]
    #[arg(long, value_name = "CIDR", value_delimiter = ',', value_parser = values::network)]
    pub allow_metrics: Vec<IpNet>,
    /// Serve /metrics on an address of its own, to this machine and --allow-metrics
    #[arg(long, value_name = "ADDR", value_parser = values::address)]
    pub metrics_listen: Option<SocketAddr>,
}

#[derive(Args)]
#[command(next_help_heading = "Tasks")]
pub struct TaskOptions {
    /// When a call becomes a task: auto, always, required or never [default: auto]
    #[arg(long, value_name = "MODE")]
    pub task_mode: Option<TaskMode>,
    /// The mode for one tool, or settings such as "always ttl=3d"; repeatable
    #[arg(long, value_name = "NAME=MODE", value_delimiter = ',', value_parser = tool_settings::parse)]
    pub tool: Vec<(String, ToolSettings)>,
    /// How long `auto` waits before a call becomes a task [default: 500ms]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    pub task_after: Option<Duration>,
    /// Give clients with no task support tools that list, wait for and cancel long calls
    #[arg(long)]
    pub task_tools: bool,
    /// With --task-tools, let the model fill in forms when the client cannot show them
    #[arg(long)]
    pub model_answers: bool,
    /// A tool that is safe to run again after a crash; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = values::trimmed)]
    pub repeatable: Vec<String>,
    /// A tool that is never run again, whatever its hints say; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = values::trimmed)]
    pub not_repeatable: Vec<String>,
    /// How long a task may stay unfinished, or `unlimited` [default: 24h]
    #[arg(long, value_name = "DURATION", value_parser = values::ttl)]
    pub ttl: Option<Ttl>,
    /// How long a finished task is kept [default: until twice --ttl after its creation]
    #[arg(long, value_name = "DURATION", value_parser = values::milliseconds)]
    pub keep: Option<u64>,
    /// How often clients are told to poll [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = values::milliseconds)]
    pub poll_interval: Option<u64>,
    /// Delete a finished task when its owner first reads it; a lost reply then loses the result
    #[arg(long)]
    pub drop_after_serve: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Node")]
pub struct NodeOptions {
    /// Only nodes of one service run each other's tasks [default: derived from the upstream]
    #[arg(long, value_name = "NAME")]
    pub service: Option<String>,
    /// A direct URL for LISTEN, when --database-url names a pooler
    #[arg(long, value_name = "URL", value_parser = Secret(values::database_url))]
    pub listen_database_url: Option<String>,
    /// Poll every second instead of using LISTEN
    #[arg(long)]
    pub no_listen: bool,
    /// With --stdio, run in this process, so that tasks end when the client kills it
    #[arg(long)]
    pub no_detach: bool,
    /// Store and serve tasks, and leave running them to other nodes
    #[arg(long)]
    pub no_run: bool,
    /// Never make the schema; refuse to start without it
    #[arg(long)]
    pub no_migrate: bool,
    /// Leave discarded tasks to `mcp-durable sweep`
    #[arg(long)]
    pub no_sweep: bool,
    /// How long a node may be silent before it counts as dead [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = values::milliseconds)]
    pub lease: Option<u64>,
    /// The longest that a shutdown waits for running tools [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    pub grace: Option<Duration>,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitOptions {
    /// The most tool calls that run at once, over all nodes; the rest wait [default: no limit]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub concurrency: Option<u32>,
    /// The most tool calls that run at once on this node; the rest wait [default: 10000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_running: Option<u32>,
    /// The most statements in flight at once [default: 8]
    #[arg(long, value_name = "N")]
    pub connections: Option<u32>,
    /// How many times a repeatable task is started [default: 3]
    #[arg(long, value_name = "N")]
    pub max_attempts: Option<u32>,
    /// The largest message from a client [default: 16MiB]
    #[arg(long, value_name = "SIZE", value_parser = values::size::<usize>)]
    pub max_request_bytes: Option<usize>,
    /// The largest result [default: 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = values::size::<usize>)]
    pub max_result_bytes: Option<usize>,
    /// The longest handle [default: 64KiB]
    #[arg(long, value_name = "SIZE", value_parser = values::size::<u32>)]
    pub max_handle_bytes: Option<u32>,
    /// The deepest nesting of JSON [default: 100]
    #[arg(long, value_name = "N")]
    pub max_json_depth: Option<u32>,
    /// The most questions in the life of a task [default: 256]
    #[arg(long, value_name = "N")]
    pub max_questions: Option<u32>,
    /// The most tool calls of one owner that run at once on this node [default: 1000]
    #[arg(long, value_name = "N")]
    pub max_running_per_owner: Option<u32>,
    /// The most unfinished tasks of one owner, over all nodes [default: 1000000]
    #[arg(long, value_name = "N")]
    pub max_unfinished_per_owner: Option<u32>,
    /// The most that one owner's stored tasks add up to, over all nodes [default: 16GiB]
    #[arg(long, value_name = "SIZE", value_parser = values::size::<u64>)]
    pub max_stored_bytes_per_owner: Option<u64>,
    /// The most tasks and resources that one owner is subscribed to on this node [default: 20000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_subscriptions_per_owner: Option<u32>,
    /// The most calls waiting for the database [default: 65536]
    #[arg(long, value_name = "N")]
    pub max_queued_calls: Option<u32>,
    /// The memory for large requests, results and replies [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = values::size::<usize>)]
    pub max_queued_bytes: Option<usize>,
    /// How long an HTTP client may pause while it sends or reads [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = values::positive_duration)]
    pub client_timeout: Option<Duration>,
    /// The most processes for single owners or calls at once [default: 64]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub max_processes: Option<u16>,
}
