//! Durable tasks for a server written on [`rmcp`].
//!
//! ```
//! use mcp_durable::Store;
//! use mcp_durable::rmcp::{Durable, TaskContext, TaskTool};
//! use rmcp::model::{CallToolResult, ContentBlock, JsonObject};
//!
//! # struct MyServer;
//! # impl rmcp::ServerHandler for MyServer {}
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let url = std::env::var("TEST_DATABASE_URL")?;
//! let report = TaskTool::new("report", "Builds a report", |_: JsonObject, task: TaskContext| async move {
//!     task.set_message("counting").await?;
//!     Ok(CallToolResult::success(vec![ContentBlock::text("42")]))
//! });
//! let durable = Durable::builder(Store::connect(&url).await?, |_request| Ok("local".into()))
//!     .tool(report.repeatable())
//!     .start()
//!     .await?;
//! let server = durable.wrap(MyServer); // An `rmcp::ServerHandler`, for any transport.
//! # Ok(()) }
//! ```

mod attempt;
mod call;
mod context;
mod durable;
mod handler;
mod ordinary;
mod runner;
mod tool;
mod wire;

pub use self::context::{Outcome, TaskContext};
pub use self::durable::{Durable, DurableBuilder};
pub use self::handler::DurableServer;
pub use self::tool::TaskTool;
