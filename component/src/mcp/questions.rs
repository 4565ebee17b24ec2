//! Which questions a client can be asked.

use super::errors::{METHOD_NOT_FOUND, missing_capability};
use crate::bindings::mcp::{QuestionKind, RpcError};
use crate::object::Object;

/// Refuses a question that a client with these capabilities must not be sent.
pub fn check_question(question: &QuestionKind, capabilities: &str) -> Result<(), RpcError> {
    let declares = |path: &[&str]| {
        let member = |json, name: &&str| Object::parse("", json).ok()?.get(name);
        path.iter().try_fold(capabilities, member).is_some_and(|it| it != "null")
    };
    let by_url = declares(&["elicitation", "url"]);
    let (declared, required) = match question.method.as_str() {
        "elicitation/create" if question.mode.as_deref() == Some("url") => {
            (by_url, r#"{"elicitation":{"url":{}}}"#)
        }
        // A client that names a mode has only those that it names. One that names none has forms.
        "elicitation/create" if by_url => {
            (declares(&["elicitation", "form"]), r#"{"elicitation":{"form":{}}}"#)
        }
        "elicitation/create" => (declares(&["elicitation"]), r#"{"elicitation":{}}"#),
        "sampling/createMessage" if question.uses_tools => {
            (declares(&["sampling", "tools"]), r#"{"sampling":{"tools":{}}}"#)
        }
        "sampling/createMessage" => (declares(&["sampling"]), r#"{"sampling":{}}"#),
        "roots/list" => (declares(&["roots"]), r#"{"roots":{}}"#),
        method => {
            let message = format!("method not found: {method:.200}");
            return Err(RpcError { code: METHOD_NOT_FOUND, message, data: None });
        }
    };
    if declared { Ok(()) } else { Err(missing_capability(required)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(method: &str, mode: Option<&str>, uses_tools: bool) -> QuestionKind {
        QuestionKind { method: method.into(), mode: mode.map(Into::into), uses_tools }
    }

    #[test]
    fn each_client_gets_only_what_it_declared_and_a_refusal_names_what_would_do() {
        let questions = [
            ("form", kind("elicitation/create", None, false)),
            ("url", kind("elicitation/create", Some("url"), false)),
            ("sampling", kind("sampling/createMessage", None, false)),
            ("tools", kind("sampling/createMessage", None, true)),
            ("roots", kind("roots/list", None, false)),
        ];
        for (capabilities, expected) in [
            ("{}", ""),
            ("[]", ""),
            (r#"{"elicitation":null}"#, ""),
            (r#"{"elicitation":{}}"#, "form"),
            (r#"{"elicitation":{"url":{}}}"#, "url"),
            (r#"{"elicitation":{"form":{},"url":{}}}"#, "form url"),
            (r#"{"sampling":{},"roots":{}}"#, "sampling roots"),
            (r#"{"sampling":{"tools":{}}}"#, "sampling tools"),
        ] {
            let mut allowed = Vec::new();
            for (name, question) in &questions {
                let Err(error) = check_question(question, capabilities) else {
                    allowed.push(*name);
                    continue;
                };
                let data = error.data.unwrap();
                let required = Object::parse("", &data).unwrap().get("requiredCapabilities");
                assert_eq!(check_question(question, required.unwrap()), Ok(()));
            }
            assert_eq!(allowed.join(" "), expected, "{capabilities}");
        }
    }

    #[test]
    fn a_method_that_is_no_question_is_not_found() {
        let refused = check_question(&kind("tools/call", None, false), r#"{"tools":{}}"#);
        assert_eq!(refused.unwrap_err().code, -32601);
    }
}
