//! The server behind the gateway, kept running and made to look like one of the current revision.
//!
//! Each module uses only those below it in this table.
//!
//! | Modules | Job |
//! |---|---|
//! | `supervisor` | What the rest of the gateway calls |
//! | `exchange`, `tasks` | One request from start to end: resending it, and the upstream's own tasks |
//! | `routing`, `restart`, `pool`, `crashes` | Which process or session gets a request |
//! | `upkeep`, `health`, `roots` | What runs beside the calls: the tool list, subscriptions, probes and roots |
//! | `older` | Translating for the revisions before the current one |
//! | `handshake`, `connection`, `link` | Opening one process or session, and sending on it |
//! | `transport` | Moving its bytes |
//! | `peer` | Its requests in flight, and whose each incoming message is |
//! | `context`, `catalog`, `changes`, `identity`, `sole_client` | What all of them share |
//! | `call` | A request, its events and why it can fail |

mod call;
mod catalog;
pub mod changes;
mod connection;
mod context;
mod crashes;
mod exchange;
mod handshake;
mod health;
mod identity;
mod link;
mod older;
mod peer;
mod pool;
mod restart;
mod roots;
mod routing;
mod sole_client;
mod supervisor;
mod tasks;
mod transport;
mod upkeep;

pub use self::call::{
    Call, Caller, Cause, Event, Question, Request, StoredArguments, UpstreamTask,
};
pub use self::identity::Identity;
pub use self::sole_client::SoleClient;
pub use self::supervisor::Supervisor;
