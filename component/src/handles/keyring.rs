//! The keys that one instance mints and reads with.

use mcp_durable_format::DerivedKey;

use crate::bindings::handle_types::{Key, KeyNeed};

/// How long database keys are used before they are loaded again. It bounds how long a node goes
/// on minting with a key after its rotation.
const FRESH_MS: u64 = 10_000;

/// Keys, the one that mints first.
#[derive(Default)]
pub struct Keyring {
    keys: Vec<DerivedKey>,
    configured: bool,
    loaded_at: u64,
    mint_until: u64,
}

impl Keyring {
    pub fn configured(secrets: &[Vec<u8>]) -> Self {
        let keys: Vec<_> = secrets.iter().map(|secret| DerivedKey::new(secret)).collect();
        Self { configured: !keys.is_empty(), keys, ..Self::default() }
    }

    /// Takes keys from the database, and says whether there were any.
    pub fn load(&mut self, keys: &[Key], now: u64) -> bool {
        let Some(current) = keys.first().filter(|_| !self.configured) else { return false };
        self.keys = keys.iter().map(|key| DerivedKey::new(&key.secret)).collect();
        self.mint_until = current.keep_until;
        self.loaded_at = now;
        true
    }

    /// The key for a handle that expires at `until`. The database must have promised to keep it
    /// that long, which is what makes it safe to delete a key once its promise has run out.
    pub fn for_minting(&self, until: u64, now: u64) -> Result<&DerivedKey, KeyNeed> {
        let usable = self.configured || (self.is_fresh(now) && until <= self.mint_until);
        self.keys.first().filter(|_| usable).ok_or(KeyNeed { id: None, until })
    }

    /// The key with this id. Another node may have made it a moment ago, so only keys that are
    /// configured or were `just_loaded` can tell that there is none.
    pub fn for_reading(
        &self,
        id: u32,
        now: u64,
        just_loaded: bool,
    ) -> Result<Option<&DerivedKey>, KeyNeed> {
        let key = self.keys.iter().find(|key| key.id == id);
        if self.configured || just_loaded || (key.is_some() && self.is_fresh(now)) {
            Ok(key)
        } else {
            Err(KeyNeed { id: Some(id), until: 0 })
        }
    }

    fn is_fresh(&self, now: u64) -> bool {
        now.abs_diff(self.loaded_at) < FRESH_MS
    }
}
