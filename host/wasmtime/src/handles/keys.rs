//! The key ring in the database, for operators.

use std::time::{Duration, SystemTime};

use crate::bindings::calls::{Operation, Output};
use crate::driver::output;
use crate::{Result, Store};

/// A key in the database, without its secret.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyInfo {
    /// The id that its handles carry, as 8 hexadecimal digits.
    pub id: String,
    /// Whether new handles use it.
    pub current: bool,
    /// When it was made.
    pub created_at: SystemTime,
    /// No handle minted with it outlives this. A key that is not current is then deleted.
    pub keep_until: SystemTime,
}

impl Store {
    /// The keys in the database, newest first. The first is made when a node first needs one.
    pub async fn keys(&self) -> Result<Vec<KeyInfo>> {
        self.key_infos(Operation::ListKeys).await
    }

    /// Adds a key, and lists the ring. Every node can read with it at once, and mints with it
    /// within ten seconds. Older keys stay until their handles have expired.
    pub async fn rotate_keys(&self) -> Result<Vec<KeyInfo>> {
        self.key_infos(Operation::RotateKeys).await
    }

    async fn key_infos(&self, operation: Operation) -> Result<Vec<KeyInfo>> {
        let time = |timestamp| SystemTime::UNIX_EPOCH + Duration::from_millis(timestamp);
        let keys = output!(self.link.call(operation).await?, KeyInfos)?.into_iter();
        let infos = keys.map(|key| KeyInfo {
            id: key.id,
            current: key.current,
            created_at: time(key.created_at),
            keep_until: time(key.keep_until),
        });
        Ok(infos.collect())
    }
}
