//! MCP's rules for running a call as a task, for the gateway and for adapters to an SDK.
//!
//! The rules are in the component, and `wit/mcp.wit` describes each. This module keeps the large
//! values on the host's side and joins them to what the component decides. All JSON is text.
//!
//! ```
//! use mcp_durable::Exchange;
//! use mcp_durable::mcp::{Next, Rounds, Runner, Safety};
//!
//! // A tool ends a round with a question under its own key, and with a state.
//! let request = r#"{"method":"roots/list"}"#;
//! let next = Rounds::first(None).interim(&[(r#""where""#, request)], Some(r#""step 2""#))?;
//! let Next::Park { questions, continuation, .. } = next else { unreachable!() };
//!
//! // Once it is answered, any node can build the tool's next request.
//! let (key, response) = (questions[0].key.clone(), Some(r#"{"roots":[]}"#.into()));
//! let exchanges = vec![Exchange { key, request: request.into(), response }];
//! let rounds = Rounds::resume(Runner::Gateway, Some(&continuation), exchanges, Safety::Never, None)?;
//! let retry = rounds.retry().unwrap();
//! assert_eq!(retry.responses, [(r#""where""#, r#"{"roots":[]}"#)]);
//! assert_eq!(retry.state, Some(r#""step 2""#));
//! # Ok::<_, Box<dyn std::error::Error>>(())
//! ```

mod errors;
mod order;
mod persist;
mod questions;
mod request_state;
mod rounds;
mod safety;
mod steps;
mod stored;

pub use self::errors::{RpcError, handle_error, store_error, tasks_required};
pub use self::persist::persist;
pub use self::questions::{check_answer, check_question};
pub use self::request_state::{open_state, seal_state};
pub use self::rounds::{Next, Recovery, Retry, Rounds, WITHDRAWN};
pub use self::steps::{Interruption, Steps, StepsSetup};
pub use self::stored::{CannotRun, StoredCall};
pub use self::wit::{RepeatSetting, Runner, Safety};
use crate::bindings::exports::mcp_durable::toolkit::mcp as wit;
use crate::instance::Imports;
use crate::spares::STATELESS;

/// Calls one of the component's rules. The error is a trap.
fn rule<T>(
    call: impl FnOnce(&wit::Guest, &mut wasmtime::Store<Imports>) -> wasmtime::Result<T>,
) -> crate::Result<T> {
    STATELESS.call(|toolkit, store| call(toolkit.mcp_durable_toolkit_mcp(), store))
}
