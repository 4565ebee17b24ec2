//! JSON that is taken apart only as far as needed. What is not changed keeps its order and bytes.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

/// Text that shares the buffer of the message it came from.
#[derive(Clone, Debug)]
enum Text {
    Static(&'static str),
    Shared(Arc<String>, Range<usize>),
}

impl Text {
    fn as_str(&self) -> &str {
        match self {
            Self::Static(text) => text,
            Self::Shared(buffer, range) => &buffer[range.clone()],
        }
    }

    /// `part` must be a slice of this text.
    fn share(&self, part: &str) -> Self {
        let within = |whole: &str| {
            let start = part.as_ptr().addr() - whole.as_ptr().addr();
            start..start + part.len()
        };
        match self {
            Self::Static(text) => Self::Static(&text[within(text)]),
            Self::Shared(buffer, _) => Self::Shared(buffer.clone(), within(buffer)),
        }
    }
}

/// One JSON value, as text.
#[derive(Clone, Debug)]
pub struct Json(Text);

impl Json {
    /// Text that is known to be JSON.
    pub const fn literal(text: &'static str) -> Self {
        Self(Text::Static(text))
    }

    /// Text that is known to be JSON, or that is about to be [`parse`](Self::parse)d.
    pub fn raw(text: String) -> Self {
        let range = 0..text.len();
        Self(Text::Shared(Arc::new(text), range))
    }

    pub fn encode(value: &(impl Serialize + ?Sized)) -> Self {
        Self::raw(serde_json::to_string(value).expect("the gateway's own values are all JSON"))
    }

    pub fn array(items: impl IntoIterator<Item = Json>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        Self::raw(format!("[{}]", items.iter().map(Self::text).collect::<Vec<_>>().join(",")))
    }

    pub fn text(&self) -> &str {
        self.0.as_str()
    }

    /// A copy that does not keep the rest of its message in memory.
    pub fn detached(&self) -> Self {
        Self::raw(self.text().into())
    }

    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        serde_json::from_str(self.text()).ok()
    }

    /// The contents of a string, unless it holds a lone surrogate.
    pub fn string(&self) -> Option<Cow<'_, str>> {
        let inner = self.text().strip_prefix('"')?.strip_suffix('"')?;
        if inner.contains('\\') { self.decode().map(Cow::Owned) } else { Some(inner.into()) }
    }

    pub fn is_string(&self) -> bool {
        self.text().starts_with('"')
    }

    pub fn is_null(&self) -> bool {
        self.text() == "null"
    }

    /// Splits an object into its members, checking that all of it is JSON.
    pub fn parse(&self) -> serde_json::Result<Object> {
        let mut parser = serde_json::Deserializer::from_str(self.text());
        let object = parser.deserialize_map(Members(&self.0))?;
        parser.end()?;
        Ok(object)
    }

    pub fn object(&self) -> Option<Object> {
        self.parse().ok()
    }

    /// The items of an array.
    pub fn items(&self) -> Option<Vec<Json>> {
        let items: Vec<&RawValue> = self.decode()?;
        Some(items.into_iter().map(|item| Self(self.0.share(item.get()))).collect())
    }
}

struct Members<'a>(&'a Text);

impl<'de> Visitor<'de> for Members<'_> {
    type Value = Object;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            let name = &key.get()[1..key.get().len() - 1];
            members.push((self.0.share(name), Json(self.0.share(value.get()))));
        }
        Ok(Object(members))
    }
}

impl AsRef<[u8]> for Json {
    fn as_ref(&self) -> &[u8] {
        self.text().as_bytes()
    }
}

impl From<&str> for Json {
    fn from(string: &str) -> Self {
        Self::encode(string)
    }
}

impl From<u64> for Json {
    fn from(number: u64) -> Self {
        Self::raw(number.to_string())
    }
}

impl From<Object> for Json {
    fn from(object: Object) -> Self {
        Self::raw(object.text())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue =
            serde_json::from_str(self.text()).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        Ok(Self::raw(Box::<str>::from(raw).into()))
    }
}

/// The members of an object, in order. Names are kept as written, between their quotes.
///
/// Of members with one name the last counts, and changing it drops the others, so that the next
/// reader cannot be shown a value that the gateway never saw.
#[derive(Clone, Debug, Default)]
pub struct Object(Vec<(Text, Json)>);

fn spells(written: &Text, name: &str) -> bool {
    let written = written.as_str();
    written == name
        || written.len() > name.len()
            && written.contains('\\')
            && serde_json::from_str::<String>(&format!("\"{written}\"")).is_ok_and(|it| it == name)
}

impl Object {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A member that is present and not null.
    pub fn get(&self, name: &str) -> Option<&Json> {
        let (_, value) = self.0.iter().rfind(|(written, _)| spells(written, name))?;
        (!value.is_null()).then_some(value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn string(&self, name: &str) -> Option<Cow<'_, str>> {
        self.get(name)?.string()
    }

    pub fn object(&self, name: &str) -> Option<Object> {
        self.get(name)?.object()
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.text() == "true")
    }

    /// How many members have a name, null ones too.
    pub fn count(&self, name: &str) -> usize {
        self.0.iter().filter(|(written, _)| spells(written, name)).count()
    }

    /// Removes a member, and gives it unless it is null.
    pub fn remove(&mut self, name: &str) -> Option<Json> {
        let (_, value) = self.0.extract_if(.., |(written, _)| spells(written, name)).last()?;
        (!value.is_null()).then_some(value)
    }

    /// Removes a member of `_meta`, and `_meta` too if nothing else is in it.
    pub fn remove_meta(&mut self, name: &str) {
        let Some(mut meta) = self.object("_meta").filter(|meta| meta.has(name)) else { return };
        meta.remove(name);
        if meta.is_empty() {
            self.remove("_meta");
        } else {
            self.set("_meta", meta);
        }
    }

    /// Replaces a member where it stands, or adds it at the end. `name` needs no escaping.
    pub fn set(&mut self, name: &'static str, value: impl Into<Json>) {
        let place = self.0.iter().position(|(written, _)| spells(written, name));
        if place.is_some() {
            self.remove(name);
        }
        self.0.insert(place.unwrap_or(self.0.len()), (Text::Static(name), value.into()));
    }

    /// Adds a member that is not there yet. `name` needs no escaping.
    pub fn with(mut self, name: &'static str, value: impl Into<Json>) -> Self {
        self.0.push((Text::Static(name), value.into()));
        self
    }

    /// Takes out the last member's value if it is longer than `bytes`. That leaves a gap in the
    /// object's text, just before its closing brace, for the caller to fill.
    pub fn hollow_last(&mut self, bytes: usize) -> Option<Json> {
        let (_, value) = self.0.last_mut().filter(|(_, value)| value.text().len() > bytes)?;
        Some(std::mem::replace(value, Json::literal("")))
    }

    /// Each name, as a JSON string, with its value.
    pub fn members(&self) -> impl Iterator<Item = (Json, &Json)> {
        self.0.iter().map(|(name, value)| (Json::raw(format!("\"{}\"", name.as_str())), value))
    }

    /// Adds the members of another object.
    pub fn append(&mut self, mut other: Object) {
        self.0.append(&mut other.0);
    }

    /// An upper bound on the length of its text.
    pub fn size(&self) -> usize {
        2 + self.0.iter().map(|(k, v)| k.as_str().len() + v.text().len() + 4).sum::<usize>()
    }

    pub fn write(&self, out: &mut String) {
        out.push('{');
        for (index, (name, value)) in self.0.iter().enumerate() {
            out.extend([if index == 0 { "\"" } else { ",\"" }, name.as_str(), "\":", value.text()]);
        }
        out.push('}');
    }

    pub fn text(&self) -> String {
        let mut out = String::with_capacity(self.size());
        self.write(&mut out);
        out
    }
}

/// From names that are JSON strings.
impl FromIterator<(Json, Json)> for Object {
    fn from_iter<I: IntoIterator<Item = (Json, Json)>>(members: I) -> Self {
        let unquoted = |name: Json| name.0.share(&name.text()[1..name.text().len() - 1]);
        Self(members.into_iter().map(|(name, value)| (unquoted(name), value)).collect())
    }
}

/// Whether arrays and objects nest deeper than `limit` in some JSON text.
pub fn nests_deeper(text: &str, limit: u32) -> bool {
    // Counting is much quicker than tracking strings, and nearly always enough.
    if text.bytes().filter(|byte| matches!(byte, b'{' | b'[')).count() <= limit as usize {
        return false;
    }
    let (mut depth, mut quoted) = (0_u32, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => quoted = !quoted,
            b'{' | b'[' if !quoted && depth == limit => return true,
            b'{' | b'[' if !quoted => depth += 1,
            b'}' | b']' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(text: &'static str) -> Object {
        Json::literal(text).parse().unwrap()
    }

    #[test]
    fn untouched_members_keep_their_order_and_bytes() {
        let mut edited = object(r#"{"z":1.10,"\ud800":"\u0000","b":1,"a":18446744073709551617}"#);
        edited.set("b", "two");
        assert_eq!(
            edited.text(),
            r#"{"z":1.10,"\ud800":"\u0000","b":"two","a":18446744073709551617}"#
        );
    }

    #[test]
    fn a_change_reaches_every_spelling_of_a_name() {
        let mut edited = object(r#"{"cursor":"first","x":0,"\u0063ursor":"second"}"#);
        assert_eq!(edited.count("cursor"), 2);
        assert_eq!(edited.string("cursor").unwrap(), "second");
        edited.set("cursor", "checked");
        assert_eq!(edited.text(), r#"{"cursor":"checked","x":0}"#);
    }

    #[test]
    fn brackets_in_strings_are_not_nesting() {
        for depth in 1..40 {
            let text = format!(r#"{}"[\"[{{\\"{}"#, "[".repeat(depth), "]".repeat(depth));
            assert!(!nests_deeper(&text, depth as u32));
            assert!(nests_deeper(&text, depth as u32 - 1));
        }
    }
}
