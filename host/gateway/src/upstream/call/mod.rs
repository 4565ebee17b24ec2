//! A request to the upstream, and what comes back.

mod cause;
mod event;
mod in_flight;
mod mailbox;
mod question;
mod request;
mod stored_arguments;

pub use self::cause::Cause;
pub use self::event::{Affinity, Ending, Event, Failure, Rejection, UpstreamTask};
pub use self::in_flight::Call;
pub use self::mailbox::Mailbox;
pub use self::question::{Asked, Closed, Question};
pub use self::request::{Caller, GATEWAY_CAPABILITIES, Request, takes_questions};
pub use self::stored_arguments::StoredArguments;
