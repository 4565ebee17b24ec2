//! What is derived from one secret.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// The length of a generated secret, and the least for a configured one.
pub const SECRET_BYTES: usize = 32;

/// A secret made ready for use. Cloning a keyed HMAC saves two SHA-256 blocks on every handle.
#[derive(Clone)]
pub struct DerivedKey {
    /// The id that its handles carry.
    pub id: u32,
    pub(crate) signing: Hmac<Sha256>,
    pub(crate) sealing: Hmac<Sha256>,
}

impl DerivedKey {
    /// Derives the id and both keys.
    pub fn new(secret: &[u8]) -> Self {
        let derive = |label: &str| keyed(secret).chain_update(label).finalize().into_bytes();
        let id = derive("mcp-durable key id");
        Self {
            id: u32::from_be_bytes([id[0], id[1], id[2], id[3]]),
            signing: keyed(&derive("mcp-durable signing")),
            sealing: keyed(&derive("mcp-durable sealing")),
        }
    }
}

fn keyed(key: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes a key of any length")
}
