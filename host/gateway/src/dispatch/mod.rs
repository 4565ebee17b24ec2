//! What the gateway does for each method of the current revision.

mod call;
mod discover;
mod dispatcher;
mod fetch;
mod follow;
mod listen;
mod state;
mod task_list;
mod task_tools;
mod tasks;
mod unannounced;
mod watched;

pub use self::dispatcher::Dispatcher;
pub use self::listen::{MAX_SUBJECTS, may_change, notices};
pub use self::unannounced::Unannounced;
