//! Calls that are tasks: storing one, and running it to its end or its next park.

mod head;
mod intake;
mod job;
mod rounds;
mod turn;

pub use self::head::Head;
pub use self::intake::Runner;
pub use self::rounds::refusal;
