//! Checks JSON without rewriting it.

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::error::{Error, Result};
use crate::object::Object;

/// Stored JSON is spliced into replies as it is, so it must be exactly one value.
pub fn check(what: &str, text: &str, max_depth: u32) -> Result<()> {
    serde_json::from_str::<IgnoredAny>(text)
        .map_err(|error| Error::invalid(format!("{what} is not JSON: {error}")))?;
    check_depth(what, text, max_depth)
}

/// Checks a result, and says whether its `isError` is set. An object is read only once for both.
pub fn check_result(what: &str, text: &str, max_depth: u32) -> Result<bool> {
    let Ok(object) = Object::parse(what, text) else {
        return check(what, text, max_depth).map(|()| false);
    };
    check_depth(what, text, max_depth).map(|()| object.get("isError") == Some("true"))
}

fn check_depth(what: &str, text: &str, max_depth: u32) -> Result<()> {
    if is_deeper(text.as_bytes(), max_depth as usize) {
        return Err(Error::limit(
            &format!("the nesting of {what}"),
            "max-json-depth",
            max_depth.into(),
        ));
    }
    Ok(())
}

/// `json` must be valid.
fn is_deeper(json: &[u8], max_depth: usize) -> bool {
    // Counting is far quicker than following strings, and settles most documents.
    let openers = |chunk: &[u8]| chunk.iter().map(|byte| u8::from(byte | 0x20 == b'{')).sum::<u8>();
    if json.chunks(240).map(|chunk| usize::from(openers(chunk))).sum::<usize>() <= max_depth {
        return false;
    }
    let mut depth = 0;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'[' | b'{' if depth == max_depth => return true,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            b'"' => {
                while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(&b'\\') {
                    bytes.next();
                }
            }
            _ => {}
        }
    }
    false
}

/// A JSON-RPC internal error.
pub fn internal_error(message: &str) -> String {
    let message = serde_json::to_string(message).expect("text is always JSON");
    format!(r#"{{"code":-32603,"message":{message}}}"#)
}

/// Checks that valid JSON is a JSON-RPC error object, and gives the start of its message.
pub fn error_message(error: &str) -> Result<String> {
    #[derive(serde::Deserialize)]
    struct ErrorObject<'a> {
        #[serde(borrow)]
        code: &'a RawValue,
        #[serde(borrow)]
        message: &'a RawValue,
    }
    // A struct would also be read from an array.
    let object = Some(error).filter(|error| error.trim_start().starts_with('{'));
    match object.and_then(|object| serde_json::from_str::<ErrorObject>(object).ok()) {
        Some(ErrorObject { code, message })
            if code.get().parse::<i64>().is_ok() && message.get().starts_with('"') =>
        {
            // A lone surrogate is JSON but not text, and then the error alone tells the cause.
            let message = serde_json::from_str::<String>(message.get()).unwrap_or_default();
            Ok(message.chars().take(1000).collect())
        }
        _ => Err(Error::invalid("the error is not an object with an integer code and a message")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A document of exactly this depth, full of brackets and escapes inside strings.
    fn document(random: &mut fastrand::Rng, depth: usize) -> String {
        let pieces = ["[", "{", "]", "}", r#"\""#, r"\\", r"\ud800", "é"];
        let text: String = (0..random.usize(..9)).map(|_| pieces[random.usize(..8)]).collect();
        if depth == 0 {
            return format!("\"{text}\"");
        }
        let inner = document(random, depth - 1);
        if random.bool() {
            format!("[\"{text}\",{inner}]")
        } else {
            format!("{{\"{text}\":{inner}}}")
        }
    }

    #[test]
    fn depth_counts_structure_and_never_strings() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let (depth, limit) = (random.usize(..12), random.u32(1..12));
            let json = document(&mut random, depth);
            assert_eq!(check("it", &json, limit).is_ok(), depth <= limit as usize, "{json}");
        }
    }

    #[test]
    fn anything_but_one_value_is_refused() {
        for text in ["", "{", "1 2", r#"{"a":1},"b":2"#, "\"\0\""] {
            assert!(check("it", text, 9).unwrap_err().message.contains("not JSON"), "{text}");
        }
    }
}
