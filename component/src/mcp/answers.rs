//! Whether a response is well-formed for its question.

use serde_json::Value;

use super::errors::INVALID_PARAMS;
use crate::bindings::mcp::RpcError;

/// What the sender must correct.
struct Misfit(String);

fn require(holds: bool, rule: impl FnOnce() -> String) -> Result<(), Misfit> {
    if holds { Ok(()) } else { Err(Misfit(rule())) }
}

/// Refuses a response that does not fit its question.
pub fn check_answer(request: &str, response: &str) -> Result<(), RpcError> {
    let parse = |json| serde_json::from_str::<Value>(json).unwrap_or_default();
    check(&parse(request), &parse(response)).map_err(|Misfit(message)| RpcError {
        code: INVALID_PARAMS,
        message,
        data: None,
    })
}

fn check(request: &Value, response: &Value) -> Result<(), Misfit> {
    require(response.is_object(), || "the answer must be an object".into())?;
    match request["method"].as_str() {
        Some("elicitation/create") => check_elicitation(&request["params"], response),
        Some("sampling/createMessage") => {
            let is_block = |block: &Value| block["type"].is_string();
            let content = &response["content"];
            let fits = matches!(response["role"].as_str(), Some("assistant" | "user"))
                && response["model"].is_string()
                && content.as_array().map_or(is_block(content), |all| all.iter().all(is_block));
            require(fits, || "the answer must have a role, a model and content".into())
        }
        Some("roots/list") => {
            let roots = response["roots"].as_array();
            let fits = roots.is_some_and(|roots| roots.iter().all(|root| root["uri"].is_string()));
            require(fits, || "the answer must have roots, each with a uri".into())
        }
        _ => Ok(()),
    }
}

fn check_elicitation(params: &Value, response: &Value) -> Result<(), Misfit> {
    let action = response["action"].as_str();
    require(matches!(action, Some("accept" | "decline" | "cancel")), || {
        r#"action must be "accept", "decline" or "cancel""#.into()
    })?;
    if action != Some("accept") || params["mode"] == "url" {
        return Ok(());
    }
    let (schema, content) = (&params["requestedSchema"], &response["content"]);
    require(content.is_object() || content.is_null(), || "content must be an object".into())?;
    for name in items(&schema["required"]).iter().filter_map(Value::as_str) {
        require(content.get(name).is_some(), || format!("content must have {name:?}"))?;
    }
    for (name, value) in content.as_object().into_iter().flatten() {
        let field = &schema["properties"][name];
        require(fits_field(field, value), || format!("content's {name:?} must fit {field}"))?;
    }
    Ok(())
}

/// Checks the flat subset of JSON Schema that forms may use. `format` is only a hint.
fn fits_field(field: &Value, value: &Value) -> bool {
    let within = |amount: f64, least: &str, most: &str| {
        field[least].as_f64().is_none_or(|least| amount >= least)
            && field[most].as_f64().is_none_or(|most| amount <= most)
    };
    let fits_type = match (field["type"].as_str(), value) {
        (Some("string"), Value::String(text)) => {
            within(text.chars().count() as f64, "minLength", "maxLength")
        }
        (Some(kind @ ("number" | "integer")), _) => value.as_f64().is_some_and(|number| {
            (kind == "number" || number.fract() == 0.0) && within(number, "minimum", "maximum")
        }),
        (Some("boolean"), _) => value.is_boolean(),
        (Some("array"), Value::Array(chosen)) => {
            within(chosen.len() as f64, "minItems", "maxItems")
                && chosen.iter().all(|item| fits_field(&field["items"], item))
        }
        (Some("string" | "array"), _) => false,
        _ => true,
    };
    let titled = items(&field["oneOf"]).iter().chain(items(&field["anyOf"]));
    let mut choices =
        items(&field["enum"]).iter().chain(titled.filter_map(|it| it.get("const"))).peekable();
    fits_type && (choices.peek().is_none() || choices.any(|choice| choice == value))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORM: &str = r#"{"method":"elicitation/create","params":{"requestedSchema":{
        "required":["sure"],"properties":{"sure":{"type":"boolean"},
        "seats":{"type":"integer","minimum":1,"maximum":4},"code":{"type":"string","maxLength":2},
        "class":{"type":"string","oneOf":[{"const":"first","title":"First"}]},
        "meals":{"type":"array","maxItems":1,"items":{"type":"string","enum":["fish","rice"]}}}}}}"#;

    #[test]
    fn each_field_of_a_form_is_checked_and_named() {
        for (name, good, bad) in [
            ("seats", "4", &["0", "5", "1.5", r#""2""#][..]),
            ("code", r#""éé""#, &[r#""abc""#, "12", "null"]),
            ("class", r#""first""#, &[r#""First""#]),
            ("meals", r#"["fish"]"#, &[r#"["fish","rice"]"#, r#"["soup"]"#, r#""fish""#]),
        ] {
            let answer = |value| {
                let content = format!(r#"{{"sure":true,"{name}":{value}}}"#);
                check_answer(FORM, &format!(r#"{{"action":"accept","content":{content}}}"#))
            };
            assert_eq!(answer(good), Ok(()));
            for value in bad {
                assert!(answer(value).unwrap_err().message.contains(name), "{name}: {value}");
            }
        }
    }

    #[test]
    fn an_answer_has_the_shape_of_its_questions_result() {
        let url = r#"{"method":"elicitation/create","params":{"mode":"url"}}"#;
        let (sampling, roots) =
            (r#"{"method":"sampling/createMessage"}"#, r#"{"method":"roots/list"}"#);
        for (request, response, fits) in [
            (FORM, r#"{"action":"decline"}"#, true),
            (FORM, r#"{"action":"accept"}"#, false),
            (FORM, r#"{"action":"accept","content":{"sure":"yes"}}"#, false),
            (FORM, r#"{"sure":true}"#, false),
            (FORM, "true", false),
            (url, r#"{"action":"accept"}"#, true),
            (
                sampling,
                r#"{"role":"assistant","model":"m","content":{"type":"text","text":""}}"#,
                true,
            ),
            (sampling, r#"{"role":"assistant","model":"m","content":"text"}"#, false),
            (roots, r#"{"roots":[{"uri":"file:///a"}]}"#, true),
            (roots, r#"{"roots":["file:///a"]}"#, false),
        ] {
            assert_eq!(check_answer(request, response).is_ok(), fits, "{response}");
        }
    }
}
