//! The client edge. It puts a message of any revision in the current one's form, and its response
//! back in the client's. It also serves what only older revisions have.

mod asking;
mod cancel;
mod edge;
mod older;
mod presence;
mod reading;
mod session;
mod shapes;
mod sole;

pub use self::cancel::RequestKey;
pub use self::edge::{Edge, Response};
pub use self::reading::{Limits, Payload, Received, ignore_notification, is_sessionless};
pub use self::session::Session;
pub use self::sole::Sole;
