//! The grammars and limits of W3C Trace Context (level 2) and W3C Baggage.

/// Sampled, and random trace id. Other flags must not be passed on.
pub const KNOWN_FLAGS: u8 = 0x03;

const STATE_MEMBERS: usize = 32;
const STATE_BYTES: usize = 512;
const LONG_STATE_MEMBER: usize = 128;
const BAGGAGE_MEMBERS: usize = 64;
const BAGGAGE_BYTES: usize = 8192;

/// The trace id, span id and flags. A later version may add fields, which are skipped.
pub fn traceparent(text: &str) -> Option<(&str, &str, u8)> {
    let mut fields = trim(text).split('-');
    let (version, trace_id) = (fields.next()?, fields.next()?);
    let (span_id, flags) = (fields.next()?, fields.next()?);
    let valid = is_hex(version, 2)
        && version != "ff"
        && (version != "00" || fields.next().is_none())
        && are_ids(trace_id, span_id)
        && is_hex(flags, 2);
    let flags = u8::from_str_radix(flags, 16).ok().filter(|_| valid)?;
    Some((trace_id, span_id, flags & KNOWN_FLAGS))
}

pub fn are_ids(trace_id: &str, span_id: &str) -> bool {
    let is_id = |id: &str, digits| is_hex(id, digits) && id.bytes().any(|digit| digit != b'0');
    is_id(trace_id, 32) && is_id(span_id, 16)
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

/// A bad member, a repeated key or too many members discard the whole list. One that is too long
/// loses its long members first, then its last.
pub fn tracestate(text: &str) -> Option<String> {
    let mut kept: Vec<&str> = Vec::new();
    for member in members(text) {
        let (key, value) = member.split_once('=')?;
        let repeated = kept.iter().any(|earlier| earlier.starts_with(&member[..=key.len()]));
        if !is_state_key(key) || !is_state_value(value) || repeated || kept.len() == STATE_MEMBERS {
            return None;
        }
        kept.push(member);
    }
    while kept.iter().map(|member| member.len() + 1).sum::<usize>() > STATE_BYTES + 1 {
        let long = kept.iter().rposition(|member| member.len() > LONG_STATE_MEMBER);
        kept.remove(long.unwrap_or(kept.len() - 1));
    }
    (!kept.is_empty()).then(|| kept.join(","))
}

fn is_state_key(key: &str) -> bool {
    let opens = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    key.len() <= 256
        && key.bytes().next().is_some_and(opens)
        && key.bytes().all(|byte| opens(byte) || b"_-*/@".contains(&byte))
}

fn is_state_value(value: &str) -> bool {
    (1..=256).contains(&value.len())
        && value.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'=')
}

/// Keeps the well-formed members that fit, never part of one.
pub fn baggage(text: &str) -> Option<String> {
    let mut room = BAGGAGE_BYTES + 1;
    let kept: Vec<&str> = members(text)
        .filter(|member| is_baggage_member(member))
        .filter(|member| room.checked_sub(member.len() + 1).map(|left| room = left).is_some())
        .take(BAGGAGE_MEMBERS)
        .collect();
    (!kept.is_empty()).then(|| kept.join(","))
}

/// `key=value`, then any number of `;key` and `;key=value` properties.
fn is_baggage_member(member: &str) -> bool {
    member.split(';').enumerate().all(|(index, part)| match part.split_once('=') {
        Some((key, value)) => is_token(trim(key)) && trim(value).bytes().all(is_baggage_octet),
        None => index > 0 && is_token(trim(part)),
    })
}

fn is_token(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !text.is_empty() && text.bytes().all(allowed)
}

fn is_baggage_octet(byte: u8) -> bool {
    byte.is_ascii_graphic() && !b"\",;\\".contains(&byte)
}

fn members(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(trim).filter(|member| !member.is_empty())
}

fn trim(text: &str) -> &str {
    text.trim_matches([' ', '\t'])
}
