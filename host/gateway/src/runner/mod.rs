//! Calls that are tasks: storing one, and running it to its end or its next park.

mod answers;
mod arguments;
mod assignment;
mod head;
mod intake;
mod job;
mod places;
mod stored_call;
mod turn;

pub use self::answers::refusal;
pub use self::head::Head;
pub use self::intake::{Runner, Terms};
pub use self::places::Place;
