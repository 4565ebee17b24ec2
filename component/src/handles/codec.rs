//! Minting and reading.

use mcp_durable_format::{self as wire, Body, Decoded, Header, SECRET_BYTES};

use super::keyring::Keyring;
use crate::bindings::handle_types::{Contents, Key, Packed, Protection, Refusal, Terms, Ticket};
use crate::error::Error;

const DEFAULT_MAX_BYTES: u32 = 64 * 1024;

/// A purpose, an owner, and a payload or handle.
pub struct Parts<'a> {
    purpose: &'a [u8],
    owner: Option<&'a [u8]>,
    data: &'a [u8],
}

impl<'a> Parts<'a> {
    fn new(purpose: &'a str, owner: Option<&'a str>, data: &'a [u8]) -> Self {
        Self { purpose: purpose.as_bytes(), owner: owner.map(str::as_bytes), data }
    }
}

impl Packed {
    /// Takes it apart.
    pub fn parts(&self) -> Result<Parts<'_>, Refusal> {
        let split = || {
            let (purpose, rest) = self.bytes.split_at_checked(self.purpose_bytes as usize)?;
            let (owner, data) = rest.split_at_checked(self.owner_bytes.unwrap_or(0) as usize)?;
            Some(Parts { purpose, owner: self.owner_bytes.and(Some(owner)), data })
        };
        split().ok_or_else(|| Refusal::Invalid("the lengths run past the packed bytes".into()))
    }
}

/// Mints and reads handles with one ring of keys.
pub struct Codec {
    ring: Keyring,
    max_bytes: u32,
    random: fn(u64) -> Vec<u8>,
}

impl Codec {
    /// A codec whose keys come from the database. `random` gives that many random bytes.
    pub fn new(random: fn(u64) -> Vec<u8>) -> Self {
        Self { ring: Keyring::default(), max_bytes: DEFAULT_MAX_BYTES, random }
    }

    /// See `handles.configure`.
    pub fn configure(&mut self, secrets: &[Vec<u8>], max_bytes: Option<u32>) -> Result<(), Error> {
        if let Some(index) = secrets.iter().position(|secret| secret.len() < SECRET_BYTES) {
            let (number, length) = (index + 1, secrets[index].len());
            let message =
                format!("handle key {number} has {length} bytes; it needs {SECRET_BYTES} or more");
            return Err(Error::invalid(message));
        }
        self.ring = Keyring::configured(secrets);
        self.max_bytes = max_bytes.unwrap_or(DEFAULT_MAX_BYTES);
        Ok(())
    }

    /// See `handles.mint`.
    pub fn mint(
        &mut self,
        terms: &Terms,
        payload: &[u8],
        now: u64,
        keys: &[Key],
    ) -> Result<String, Refusal> {
        let Terms { ref purpose, ref owner, lifetime_ms, sealed, single_use } = *terms;
        let parts = Parts::new(purpose, owner.as_deref(), payload);
        self.mint_parts(parts, Protection { lifetime_ms, sealed, single_use }, now, keys)
    }

    /// See `handles.mint-packed`.
    pub fn mint_parts(
        &mut self,
        parts: Parts,
        terms: Protection,
        now: u64,
        keys: &[Key],
    ) -> Result<String, Refusal> {
        let Parts { purpose, owner, data: payload } = parts;
        let owner = checked_owner(owner)?;
        require((1..=255).contains(&purpose.len()), "a purpose has 1 to 255 bytes")?;
        require(terms.lifetime_ms > 0, "a handle's lifetime must be at least 1 ms")?;
        let expires_at = now.saturating_add(terms.lifetime_ms);
        require(expires_at <= wire::LAST_EXPIRY, "a handle's lifetime is too long")?;

        let header =
            Header { sealed: terms.sealed, single_use: terms.single_use, key_id: 0, expires_at };
        let body = Body { purpose, owner, payload };
        if wire::encoded_len(header, &body) > u64::from(self.max_bytes) {
            return Err(Refusal::TooLong(self.max_bytes));
        }
        let just_loaded = self.ring.load(keys, now);
        let key = self.ring.for_minting(expires_at, now).map_err(|need| match just_loaded {
            true => Refusal::Invalid("the handle would outlive the key it was given".into()),
            false => Refusal::NeedsKeys(need),
        })?;
        let nonce = match header.nonce_len() {
            0 => Vec::new(),
            length => (self.random)(length as u64),
        };
        Ok(wire::encode(key, Header { key_id: key.id, ..header }, &nonce, &body))
    }

    /// See `handles.read`.
    pub fn read(
        &mut self,
        handle: &str,
        purpose: &str,
        owner: Option<&str>,
        now: u64,
        keys: &[Key],
    ) -> Result<Contents, Refusal> {
        self.read_parts(Parts::new(purpose, owner, handle.as_bytes()), now, keys)
    }

    /// See `handles.read-packed`.
    pub fn read_parts(
        &mut self,
        parts: Parts,
        now: u64,
        keys: &[Key],
    ) -> Result<Contents, Refusal> {
        let Parts { purpose, owner, data: handle } = parts;
        let owner = checked_owner(owner)?;
        if handle.len() > self.max_bytes as usize {
            return Err(Refusal::Malformed);
        }
        let mut decoded = Decoded::new(handle).ok_or(Refusal::Malformed)?;
        let Header { key_id, expires_at, single_use, .. } = decoded.header;
        let just_loaded = self.ring.load(keys, now);
        let key = self.ring.for_reading(key_id, now, just_loaded).map_err(Refusal::NeedsKeys)?;
        let (nonce, body) = key.and_then(|key| decoded.open(key)).ok_or(Refusal::NotAuthentic)?;
        if body.purpose != purpose {
            return Err(Refusal::WrongPurpose);
        }
        if !body.owner.is_empty() && body.owner != owner {
            return Err(Refusal::WrongOwner);
        }
        if now >= expires_at {
            return Err(Refusal::Expired);
        }
        let ticket = single_use.then(|| Ticket {
            handle: nonce.to_vec(),
            reader: (self.random)(wire::NONCE_BYTES as u64),
            expires_at,
        });
        Ok(Contents { payload: body.payload.to_vec(), expires_at, ticket })
    }
}

fn checked_owner(owner: Option<&[u8]>) -> Result<&[u8], Refusal> {
    let fits = owner.is_none_or(|owner| (1..=usize::from(u16::MAX)).contains(&owner.len()));
    require(fits, "an owner has 1 to 65,535 bytes")?;
    Ok(owner.unwrap_or_default())
}

fn require(holds: bool, rule: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::Invalid(rule.into())) }
}
