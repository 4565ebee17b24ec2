//! The gateway's end of one process or session, whatever carries its messages.

pub mod inbox;
pub mod incoming;
mod outbox;
mod outstanding;
mod profile;
mod questions;
mod state;

pub use self::outbox::{Outgoing, Queue};
pub use self::profile::Profile;
pub use self::state::Peer;
