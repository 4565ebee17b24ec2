//! Edits the top level of a JSON object, leaving the other members' order and bytes alone.

use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::error::Error;

/// An object's members as JSON text, names included.
pub struct Object<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Object<'a> {
    /// `what` names the text in the error.
    pub fn parse(what: &str, text: &'a str) -> Result<Self, Error> {
        let mut reader = serde_json::Deserializer::from_str(text);
        let object = reader.deserialize_map(Self(Vec::new()));
        object.and_then(|object| reader.end().map(|()| object)).map_err(|cause| {
            Error::invalid(format!("{what} is not a JSON object (column {})", cause.column()))
        })
    }

    /// The last member of that name, as most parsers would give.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().rev().find(|(key, _)| is_string(key, name)).map(|(_, value)| *value)
    }

    /// The object with each named member replaced by this JSON text, or removed.
    pub fn with(&self, edits: &[(&str, Option<String>)]) -> String {
        let kept =
            self.0.iter().filter(|(key, _)| !edits.iter().any(|edit| is_string(key, edit.0)));
        let mut parts = vec!["{"];
        for (key, value) in kept {
            parts.extend([*key, ":", *value, ","]);
        }
        for (name, value) in edits {
            if let Some(value) = value {
                parts.extend(["\"", *name, "\":", value, ","]);
            }
        }
        parts.pop_if(|last| *last == ",");
        parts.push("}");
        parts.concat()
    }
}

impl<'a> Visitor<'a> for Object<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            self.0.push((key.get(), value.get()));
        }
        Ok(self)
    }
}

/// The value of a JSON string.
pub fn string(json: &str) -> Option<String> {
    serde_json::from_str(json).ok()
}

/// Whether `json` is a spelling of the string `expected`.
pub fn is_string(json: &str, expected: &str) -> bool {
    if json.contains('\\') {
        return string(json).is_some_and(|text| text == expected);
    }
    json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) == Some(expected)
}
