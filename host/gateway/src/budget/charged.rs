//! Text that counts in the memory budget until it has been written.

use std::sync::Arc;

use super::pool::Charge;

pub struct Charged<T> {
    pub value: T,
    _charge: Option<Arc<Charge>>,
}

impl<T> Charged<T> {
    pub fn new(value: T, charge: Option<impl Into<Arc<Charge>>>) -> Self {
        Self { value, _charge: charge.map(Into::into) }
    }
}

/// Without a charge.
impl From<String> for Charged<String> {
    fn from(value: String) -> Self {
        Self { value, _charge: None }
    }
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for Charged<T> {
    fn as_ref(&self) -> &[u8] {
        self.value.as_ref()
    }
}
