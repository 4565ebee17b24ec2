//! Minting and reading.

use super::key::SECRET_BYTES;
use super::keyring::Keyring;
use super::wire::{self, Body, Decoded, Header};
use crate::bindings::handle_types::{Contents, Key, Refusal, Terms, Ticket};
use crate::error::Error;

const DEFAULT_MAX_BYTES: u32 = 64 * 1024;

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
        let owner = checked_owner(terms.owner.as_deref())?;
        require((1..=255).contains(&terms.purpose.len()), "a purpose has 1 to 255 bytes")?;
        require(terms.lifetime_ms > 0, "a handle's lifetime must be at least 1 ms")?;
        let expires_at = now.saturating_add(terms.lifetime_ms);
        require(expires_at <= wire::LAST_EXPIRY, "a handle's lifetime is too long")?;

        let header =
            Header { sealed: terms.sealed, single_use: terms.single_use, key_id: 0, expires_at };
        let body = Body { purpose: terms.purpose.as_bytes(), owner, payload };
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
        let owner = checked_owner(owner)?;
        if handle.len() > self.max_bytes as usize {
            return Err(Refusal::Malformed);
        }
        let mut decoded = Decoded::new(handle).ok_or(Refusal::Malformed)?;
        let Header { key_id, expires_at, single_use, .. } = decoded.header;
        let just_loaded = self.ring.load(keys, now);
        let key = self.ring.for_reading(key_id, now, just_loaded).map_err(Refusal::NeedsKeys)?;
        let (nonce, body) = key.and_then(|key| decoded.open(key)).ok_or(Refusal::NotAuthentic)?;
        if body.purpose != purpose.as_bytes() {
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

fn checked_owner(owner: Option<&str>) -> Result<&[u8], Refusal> {
    let fits = owner.is_none_or(|owner| (1..=usize::from(u16::MAX)).contains(&owner.len()));
    require(fits, "an owner has 1 to 65,535 bytes")?;
    Ok(owner.unwrap_or_default().as_bytes())
}

fn require(holds: bool, rule: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::Invalid(rule.into())) }
}
