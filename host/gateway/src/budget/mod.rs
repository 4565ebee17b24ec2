//! What a node has only so much of, and shares among owners: memory, descriptors and subscriptions.

mod account;
mod charged;
mod descriptors;
mod pool;
mod quota;

pub use self::account::{Account, Budget, NoRoom, SMALL, UNPACED, request_cost};
pub use self::charged::Charged;
pub use self::descriptors::Descriptors;
pub use self::pool::{Charge, Pool};
pub use self::quota::{Quota, Usage};
