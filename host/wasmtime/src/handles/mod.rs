//! State that travels with the client: signed, sealed and single-use handles.
//!
//! ```
//! use std::time::Duration;
//! use mcp_durable::handles::{HandleError, Handles, Payload, Terms};
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Shortlist(Vec<u64>);
//!
//! impl Payload for Shortlist {
//!     const PURPOSE: &'static str = "shortlist";
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // `Store::handles` gives the same with keys from the database.
//! let handles = Handles::with_keys(["a secret of at least thirty-two bytes"])?;
//! let terms = Terms::new(Duration::from_secs(600)).owner("ada");
//! let handle = handles.mint(&Shortlist(vec![4, 8]), terms).await?;
//!
//! let Shortlist(ids) = handles.read(&handle, Some("ada")).await?;
//! assert_eq!(ids, [4, 8]);
//! let stolen = handles.read::<Shortlist>(&handle, Some("eve")).await;
//! assert!(matches!(stolen, Err(HandleError::WrongOwner)));
//! # Ok(()) }
//! ```

mod error;
mod keys;
mod pager;
mod redemption;
mod terms;

use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::error::HandleError;
pub use self::keys::KeyInfo;
pub use self::pager::{Paged, Pager};
pub use self::redemption::Redemption;
pub use self::terms::Terms;
use crate::bindings::calls::{Operation, Output};
use crate::bindings::handle_types::{Key, Packed, Refusal};
use crate::driver::{Link, output};
use crate::spares::{HandleOptions, Spares};
use crate::values::milliseconds;
use crate::{Error, ErrorKind, Result};

/// A type that handles carry, as JSON.
pub trait Payload: Serialize + DeserializeOwned {
    /// Tells this type's handles from all others, whatever their JSON looks like. 1 to 255 bytes.
    const PURPOSE: &'static str;
}

/// Mints and reads handles. Clones share their keys.
///
/// Calls run on the caller's thread. They wait only to load keys from the database, at most once
/// in ten seconds while no key changes, and to redeem a single-use handle.
#[derive(Clone)]
pub struct Handles {
    spares: Arc<Spares>,
    link: Option<Link>,
}

impl Handles {
    /// Signs and seals with no database, so single-use handles cannot be read. Each key has at
    /// least 32 bytes. The first mints, and all read.
    pub fn with_keys(keys: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Result<Self> {
        let secrets: Vec<_> = keys.into_iter().map(Into::into).collect();
        if secrets.is_empty() {
            return Err(Error::new(ErrorKind::Invalid, "handles need at least one key"));
        }
        Self::new(HandleOptions { secrets, max_bytes: None }, None)
    }

    pub(crate) fn new(options: HandleOptions, link: Option<Link>) -> Result<Self> {
        let has_secrets = !options.secrets.is_empty();
        let spares = Arc::new(Spares::new(Some(options)));
        if has_secrets {
            // A short key is refused now, not at the first handle.
            spares.call(|_, _| Ok(()))?;
        }
        Ok(Self { spares, link })
    }

    /// Makes a handle for a value, under its type's purpose.
    pub async fn mint<T: Payload>(
        &self,
        value: &T,
        terms: Terms<'_>,
    ) -> Result<String, HandleError> {
        self.mint_bytes(T::PURPOSE, &serde_json::to_vec(value)?, terms).await
    }

    /// Gives the value of a handle that was minted for this type, and redeems it if it is
    /// single-use. `owner` is the caller; a handle with no owner reads for anyone.
    pub async fn read<T: Payload>(
        &self,
        handle: &str,
        owner: Option<&str>,
    ) -> Result<T, HandleError> {
        Ok(serde_json::from_slice(&self.read_bytes(T::PURPOSE, handle, owner).await?)?)
    }

    /// Like [`mint`](Self::mint), for any bytes and purpose.
    pub async fn mint_bytes(
        &self,
        purpose: &str,
        payload: &[u8],
        terms: Terms<'_>,
    ) -> Result<String, HandleError> {
        self.mint_bytes_at(purpose, payload, terms, SystemTime::now()).await
    }

    /// Like [`read`](Self::read), for any bytes and purpose.
    pub async fn read_bytes(
        &self,
        purpose: &str,
        handle: &str,
        owner: Option<&str>,
    ) -> Result<Vec<u8>, HandleError> {
        self.read_bytes_at(purpose, handle, owner, SystemTime::now()).await
    }

    /// Like [`mint_bytes`](Self::mint_bytes), by a clock of the caller's.
    pub async fn mint_bytes_at(
        &self,
        purpose: &str,
        payload: &[u8],
        terms: Terms<'_>,
        now: SystemTime,
    ) -> Result<String, HandleError> {
        let (payload, now) = (packed(purpose, terms.owner, payload), timestamp(now));
        self.with_keys_loaded(|keys| {
            self.spares.call(|c, s| {
                c.mcp_durable_toolkit_handles().call_mint_packed(
                    s,
                    &payload,
                    terms.protection(),
                    now,
                    keys,
                )
            })
        })
        .await
    }

    /// Like [`read_bytes`](Self::read_bytes), by a clock of the caller's.
    pub async fn read_bytes_at(
        &self,
        purpose: &str,
        handle: &str,
        owner: Option<&str>,
        now: SystemTime,
    ) -> Result<Vec<u8>, HandleError> {
        Ok(self.redeem_at(purpose, handle, owner, now).await?.0)
    }

    /// Like [`read_bytes`](Self::read_bytes), with the means to make a single-use handle good again.
    pub async fn redeem(
        &self,
        purpose: &str,
        handle: &str,
        owner: Option<&str>,
    ) -> Result<(Vec<u8>, Redemption), HandleError> {
        self.redeem_at(purpose, handle, owner, SystemTime::now()).await
    }

    async fn redeem_at(
        &self,
        purpose: &str,
        handle: &str,
        owner: Option<&str>,
        now: SystemTime,
    ) -> Result<(Vec<u8>, Redemption), HandleError> {
        let (handle, now) = (packed(purpose, owner, handle.as_bytes()), timestamp(now));
        let read = |keys: Option<&[Key]>| {
            self.spares.call(|c, s| {
                c.mcp_durable_toolkit_handles().call_read_packed(s, &handle, now, keys)
            })
        };
        let contents = self.with_keys_loaded(read).await?;
        Ok((contents.payload, Redemption::new(self.link.as_ref(), contents.ticket).await?))
    }

    async fn with_keys_loaded<T>(
        &self,
        attempt: impl Fn(Option<&[Key]>) -> Result<Result<T, Refusal>>,
    ) -> Result<T, HandleError> {
        Ok(match attempt(None)? {
            Err(Refusal::NeedsKeys(need)) => {
                attempt(Some(&output!(self.call(Operation::LoadKeys(need)).await?, Keys)?))??
            }
            outcome => outcome?,
        })
    }

    async fn call(&self, operation: Operation) -> Result<Output> {
        let no_store = || Error::new(ErrorKind::Invalid, "a single-use handle needs a store");
        // Boxed, so that the futures of calls that never wait stay small.
        Box::pin(self.link.as_ref().ok_or_else(no_store)?.call(operation)).await
    }
}

fn packed(purpose: &str, owner: Option<&str>, data: &[u8]) -> Packed {
    let length = |text: &str| text.len().try_into().unwrap_or(u32::MAX);
    Packed {
        bytes: [purpose.as_bytes(), owner.unwrap_or_default().as_bytes(), data].concat(),
        purpose_bytes: length(purpose),
        owner_bytes: owner.map(length),
    }
}

fn timestamp(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, milliseconds)
}
