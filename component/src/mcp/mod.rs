//! MCP's rules for running a call as a task. Each function is described in `wit/mcp.wit`.

mod answers;
mod errors;
mod questions;
mod rounds;
mod safety;
mod upgrade;
mod waits;

pub use self::answers::check_answer;
pub use self::errors::{store_error, tasks_required};
pub use self::questions::check_question;
pub use self::rounds::{ask, end_round, recover, resume};
pub use self::safety::{can_hand_over, safety_of};
pub use self::upgrade::{upgrade_call, upgrade_continuation};
pub use self::waits::plan_wait;
use crate::bindings::mcp::StateTerms;

/// A `requestState` may stand for an approval, so a client can neither read it nor replay it.
pub const REQUEST_STATE_TERMS: StateTerms =
    StateTerms { lifetime_ms: 3_600_000, sealed: true, single_use: true };
