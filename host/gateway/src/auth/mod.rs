//! Who a request comes from, and whether it may be served.

mod access;
mod admission;
mod bearer;
mod claims;
mod guard;
mod issuer;
mod proxy;
mod refusal;
mod site;

pub use crate::tls::install_tls_provider;
pub use access::{Access, Authentication, Error, LOCAL_OWNER, Tokens};
pub use admission::Admission;
pub use guard::Guard;
pub use refusal::Refusal;
