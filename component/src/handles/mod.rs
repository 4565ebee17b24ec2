//! Signed, sealed and single-use handles. The codec needs no database; the rest is what a node
//! does for it.

mod codec;
mod keyring;
mod redeem;
mod stored_keys;
#[cfg(test)]
mod tests;

pub use codec::Codec;
pub use stored_keys::StoredKeys;
