//! Keeps the values of a metric's label few, whatever clients send.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashSet;

use super::spans::shortened;

/// Clients choose tool names, so those past this many share the label `_OTHER`.
const MAX_LABEL_VALUES: usize = 500;

/// The values that one label has taken. They are few and never freed, so counting allocates nothing.
#[derive(Default)]
pub(super) struct LabelValues(Mutex<FxHashSet<&'static str>>);

impl LabelValues {
    pub fn get(&self, text: &str) -> &'static str {
        let text = shortened(text);
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = known.get(text) {
            return value;
        }
        if known.len() >= MAX_LABEL_VALUES {
            return "_OTHER";
        }
        let value = &*text.to_owned().leak();
        known.insert(value);
        value
    }
}

#[cfg(test)]
mod tests {
    use super::{LabelValues, MAX_LABEL_VALUES};

    #[test]
    fn label_values_stay_few() {
        let values = LabelValues::default();
        for number in 0..MAX_LABEL_VALUES {
            assert_eq!(values.get(&number.to_string()), number.to_string());
        }
        assert_eq!(values.get("one too many"), "_OTHER");
        assert_eq!(values.get("1"), "1");
    }
}
