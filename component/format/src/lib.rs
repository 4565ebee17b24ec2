//! The bytes of a handle, as `docs/handles.md` lays them out.
//!
//! A crate of its own, so that it is built for speed while the rest of the component is built for size.

mod key;

use base64_simd::URL_SAFE_NO_PAD;
use chacha20poly1305::{AeadInOut, ChaCha20Poly1305, KeyInit, Nonce};
use hmac::Mac;

pub use self::key::{DerivedKey, SECRET_BYTES};

const VERSION: u8 = 0x10;
const SEALED: u8 = 0x01;
const SINGLE_USE: u8 = 0x02;

const FIXED_BYTES: usize = 11;
const TAG_BYTES: usize = 16;

/// The length of a nonce.
pub const NONCE_BYTES: usize = 16;
/// The latest expiry that fits its field.
pub const LAST_EXPIRY: u64 = (1 << 48) - 1;

/// The part that is never encrypted, apart from the nonce.
#[derive(Clone, Copy)]
pub struct Header {
    /// Whether the body is encrypted.
    pub sealed: bool,
    /// Whether it must be redeemed.
    pub single_use: bool,
    /// The key that made it.
    pub key_id: u32,
    /// Milliseconds since the Unix epoch.
    pub expires_at: u64,
}

impl Header {
    /// A plain signed handle has no nonce, which keeps it short and needs no randomness.
    pub fn nonce_len(self) -> usize {
        if self.sealed || self.single_use { NONCE_BYTES } else { 0 }
    }

    fn len(self) -> usize {
        FIXED_BYTES + self.nonce_len()
    }
}

/// The part that a sealed handle encrypts.
pub struct Body<'a> {
    /// At most 255 bytes.
    pub purpose: &'a [u8],
    /// At most 65,535 bytes. Empty stands for none.
    pub owner: &'a [u8],
    /// Any bytes.
    pub payload: &'a [u8],
}

impl<'a> Body<'a> {
    fn len(&self) -> usize {
        3 + self.purpose.len() + self.owner.len() + self.payload.len()
    }

    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (length, rest) = bytes.split_first()?;
        let (purpose, rest) = rest.split_at_checked(usize::from(*length))?;
        let (length, rest) = rest.split_first_chunk()?;
        let (owner, payload) = rest.split_at_checked(usize::from(u16::from_be_bytes(*length)))?;
        Some(Self { purpose, owner, payload })
    }
}

/// The length of the text that `encode` would give.
pub fn encoded_len(header: Header, body: &Body) -> u64 {
    ((header.len() + body.len() + TAG_BYTES) as u64 * 4).div_ceil(3)
}

/// Signs or seals. The caller has checked that the purpose, owner and expiry fit their fields.
pub fn encode(key: &DerivedKey, header: Header, nonce: &[u8], body: &Body) -> String {
    let mut bytes = Vec::with_capacity(header.len() + body.len() + TAG_BYTES);
    let flags = (u8::from(header.sealed) * SEALED) | (u8::from(header.single_use) * SINGLE_USE);
    bytes.push(VERSION | flags);
    bytes.extend_from_slice(&header.key_id.to_be_bytes());
    bytes.extend_from_slice(&header.expires_at.to_be_bytes()[2..]);
    bytes.extend_from_slice(nonce);
    bytes.push(body.purpose.len() as u8);
    bytes.extend_from_slice(body.purpose);
    bytes.extend_from_slice(&(body.owner.len() as u16).to_be_bytes());
    bytes.extend_from_slice(body.owner);
    bytes.extend_from_slice(body.payload);
    if header.sealed {
        let (clear, secret) = bytes.split_at_mut(header.len());
        let tag = cipher(key, clear)
            .encrypt_inout_detached(&Nonce::default(), clear, secret.into())
            .expect("a handle is far shorter than the cipher's limit");
        bytes.extend_from_slice(&tag);
    } else {
        let tag = key.signing.clone().chain_update(&bytes).finalize().into_bytes();
        bytes.extend_from_slice(&tag[..TAG_BYTES]);
    }
    URL_SAFE_NO_PAD.encode_to_string(bytes)
}

/// Each handle has a cipher key of its own, so no count of handles wears a secret out.
fn cipher(key: &DerivedKey, header: &[u8]) -> ChaCha20Poly1305 {
    ChaCha20Poly1305::new(&key.sealing.clone().chain_update(header).finalize().into_bytes())
}

/// A handle whose tag has not been checked.
pub struct Decoded {
    /// What it claims.
    pub header: Header,
    bytes: Vec<u8>,
}

impl Decoded {
    /// The decoder refuses padding and stray bits, so a handle has one spelling.
    pub fn new(text: &[u8]) -> Option<Self> {
        let bytes = URL_SAFE_NO_PAD.decode_to_vec(text).ok()?;
        let &[kind, a, b, c, d, e, f, g, h, i, j] = bytes.first_chunk::<FIXED_BYTES>()?;
        let header = Header {
            sealed: kind & SEALED != 0,
            single_use: kind & SINGLE_USE != 0,
            key_id: u32::from_be_bytes([a, b, c, d]),
            expires_at: u64::from_be_bytes([0, 0, e, f, g, h, i, j]),
        };
        let known = kind & !(SEALED | SINGLE_USE) == VERSION;
        (known && bytes.len() >= header.len() + TAG_BYTES).then_some(Self { header, bytes })
    }

    /// Checks the tag in constant time, and gives the nonce and the body.
    pub fn open(&mut self, key: &DerivedKey) -> Option<(&[u8], Body<'_>)> {
        let (covered, tag) = self.bytes.split_last_chunk_mut::<TAG_BYTES>()?;
        if self.header.sealed {
            let (clear, secret) = covered.split_at_mut(self.header.len());
            cipher(key, clear)
                .decrypt_inout_detached(&Nonce::default(), clear, secret.into(), &(*tag).into())
                .ok()?;
        } else {
            key.signing.clone().chain_update(&*covered).verify_truncated_left(tag).ok()?;
        }
        let (clear, body) = covered.split_at(self.header.len());
        Some((&clear[FIXED_BYTES..], Body::parse(body)?))
    }
}
