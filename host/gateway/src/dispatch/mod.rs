//! What the gateway does for each method of the current revision.

mod call;
mod discover;
mod dispatcher;
mod follow;
mod listen;
mod state;
mod task_tools;
mod tasks;

pub use self::dispatcher::Dispatcher;
pub use self::follow::Unannounced;
pub use self::listen::{MAX_SUBJECTS, notices};
