//! Reads the calls and continuations of release 0.1.0, in which the gateway and each adapter had a
//! format of its own and none had a version.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::rounds::{Names, Rounds};
use crate::bindings::mcp::{Asked, CannotRun, Runner};
use crate::object::Object;

const FORMAT: &str = "mcp-durable/format";
const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

fn unreadable(what: &str, cause: impl std::fmt::Display) -> CannotRun {
    CannotRun::Unreadable(format!("its {what} cannot be read: {cause}"))
}

/// The host has read whatever is in the present format, so one that has a version is beyond us.
fn check_unversioned(what: &str, json: &str) -> Result<(), CannotRun> {
    match Object::parse(what, json).ok().and_then(|object| object.get(FORMAT)) {
        None => Ok(()),
        Some("2") => Err(unreadable(what, "a member is missing or malformed")),
        Some(format) => {
            Err(unreadable(what, format_args!("format {format:.20} needs a newer release")))
        }
    }
}

fn quoted(text: &str) -> String {
    serde_json::to_string(text).expect("text is always JSON")
}

/// Rewrites a call in the present format.
pub fn upgrade_call(tool: &str, call: &str) -> Result<String, CannotRun> {
    check_unversioned("call", call)?;
    let object = |json| Object::parse("it", json).map_err(|it| unreadable("call", it.message));
    let call = object(call)?;
    let (method, arguments, other_params) =
        match (call.get("method").zip(call.get("params")), call.get("capabilities")) {
            // The gateway stored the request.
            (Some((method, params)), _) if method.starts_with('"') => {
                let params = object(params)?;
                (method, params.get("arguments"), params.with(&[("arguments", None)]))
            }
            // The adapters stored only what their tools could see.
            (None, Some(capabilities)) => {
                let other_params = object("{}")?.with(&[
                    ("name", Some(quoted(tool))),
                    ("inputResponses", call.get("inputResponses").map(Into::into)),
                    ("_meta", Some(format!(r#"{{"{CAPABILITIES}":{capabilities}}}"#))),
                ]);
                (r#""tools/call""#, call.get("arguments"), other_params)
            }
            _ => return Err(unreadable("call", "it has no known format")),
        };
    let arguments = arguments.map(|it| format!(r#""arguments":{it},"#)).unwrap_or_default();
    Ok(format!(r#"{{{arguments}"{FORMAT}":2,"method":{method},"otherParams":{other_params}}}"#))
}

#[derive(Deserialize)]
struct GatewayContinuation<'a> {
    #[serde(borrow)]
    state: &'a RawValue,
    /// The task's key and the upstream's for each question of the last round.
    #[serde(borrow)]
    keys: Vec<(String, &'a RawValue)>,
    spare: Vec<String>,
    idle: u32,
    restarts: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JavascriptContinuation<'a> {
    round: u32,
    #[serde(borrow)]
    request_state: Option<&'a RawValue>,
}

/// Rewrites a continuation in the present format.
pub fn upgrade_continuation(
    runner: Runner,
    continuation: &str,
    asked: &[Asked],
) -> Result<String, CannotRun> {
    check_unversioned("continuation", continuation)?;
    let damaged = |cause| unreadable("continuation", cause);
    let under_prefix = |prefix: &str| -> Names {
        let name = |it: &Asked| Some((quoted(it.key.strip_prefix(prefix)?), it.key.clone()));
        asked.iter().filter_map(name).collect()
    };
    let mut rounds = Rounds { begun: true, settled: asked.len(), ..Rounds::default() };
    let state = match runner {
        // The demonstration tools parked with no state, and under their own keys.
        Runner::Gateway if continuation == "null" => {
            rounds.last_round = under_prefix("");
            "null"
        }
        Runner::Gateway => {
            let old: GatewayContinuation = serde_json::from_str(continuation).map_err(damaged)?;
            let names = old.keys.into_iter().map(|(key, name)| (name.get().into(), key));
            (rounds.last_round, rounds.reusable) = (names.collect(), old.spare);
            (rounds.quiet, rounds.restarts) = (old.idle, old.restarts);
            old.state.get()
        }
        // A round's keys were `ROUND:NAME`, and those asked while it ran `ROUND.COUNT:NAME`.
        Runner::Javascript => {
            let old: JavascriptContinuation =
                serde_json::from_str(continuation).map_err(damaged)?;
            rounds.last_round = under_prefix(&format!("{}:", old.round));
            rounds.settled -= under_prefix(&format!("{}.", old.round)).len();
            old.request_state.map_or("null", RawValue::get)
        }
        // The keys and the continuation were the tool's own.
        Runner::Rmcp => {
            rounds.last_round = under_prefix("");
            continuation
        }
    };
    rounds.named = rounds.last_round.clone();
    let rounds = rounds.to_json();
    Ok(format!(r#"{{"{FORMAT}":2,"rounds":{rounds},"state":{state},"following":null}}"#))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bindings::mcp::Safety;

    #[test]
    fn each_old_call_keeps_its_bytes_and_gets_its_arguments_first() {
        let meta = format!(r#""_meta":{{"{CAPABILITIES}":{{"roots":{{}}}}}}"#);
        let arguments = r#""arguments":{"n": 12345678901234567890}"#;
        let expected = |more: &str| {
            let other = format!(r#"{{"name":"add",{more}{meta}}}"#);
            format!(r#"{{{arguments},"{FORMAT}":2,"method":"tools/call","otherParams":{other}}}"#)
        };
        let gateway =
            format!(r#"{{"method":"tools/call","params":{{"name":"add",{arguments},{meta}}}}}"#);
        assert_eq!(upgrade_call("add", &gateway), Ok(expected("")));
        for more in ["", r#""inputResponses":{"a":{}},"#] {
            let adapter = format!(r#"{{{arguments},{more}"capabilities":{{"roots":{{}}}}}}"#);
            assert_eq!(upgrade_call("add", &adapter), Ok(expected(more)));
        }
    }

    #[test]
    fn each_old_continuation_resumes_with_its_state_and_its_answers() {
        let gateway = r#"{"state":"s","keys":[["q2","sure"]],"spare":[],"idle":0,"restarts":0}"#;
        for (runner, old, keys, state, key) in [
            (Runner::Gateway, gateway, &["q1", "q2"][..], r#""s""#, "q2"),
            (
                Runner::Javascript,
                r#"{"round":2,"requestState":"s"}"#,
                &["1:sure", "2:sure", "2.1:x"],
                r#""s""#,
                "2:sure",
            ),
            (Runner::Rmcp, r#"{"round":7}"#, &["sure"], r#"{"round":7}"#, "sure"),
        ] {
            let asked: Vec<_> =
                keys.iter().map(|key| Asked { key: (*key).into(), answered: true }).collect();
            let new = upgrade_continuation(runner, old, &asked).unwrap();
            let new = Object::parse("", &new).unwrap();
            assert_eq!(new.get("state"), Some(state));
            let position =
                crate::mcp::resume(new.get("rounds").unwrap(), &asked, Safety::Never, None);
            let last_round = position.unwrap().last_round.unwrap();
            let last_round: Vec<_> = last_round.iter().map(|it| (&*it.name, &*it.key)).collect();
            assert_eq!(last_round, [(r#""sure""#, key)]);
        }
    }

    #[test]
    fn what_is_damaged_or_newer_is_unreadable() {
        let newer = r#"{"mcp-durable/format":3,"capabilities":{},"round":1}"#;
        for call in [newer, "{}", "7", r#"{"method":"tools/call"}"#] {
            assert!(upgrade_call("add", call).is_err(), "{call}");
        }
        for (runner, continuation) in [
            (Runner::Gateway, r#"{"keys":[],"spare":[],"idle":0,"restarts":0}"#),
            (Runner::Gateway, r#"{"state":"s","spare":[],"idle":0,"restarts":0}"#),
            (Runner::Javascript, r#"{"requestState":"s"}"#),
            (Runner::Javascript, newer),
            (Runner::Rmcp, newer),
            (Runner::Rmcp, r#"{"mcp-durable/format":2,"state":1}"#),
        ] {
            assert!(upgrade_continuation(runner, continuation, &[]).is_err(), "{continuation}");
        }
    }
}
