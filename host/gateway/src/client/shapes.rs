//! Structured output for older clients.
//!
//! Since 2026-07-28 a tool's output may be any JSON value (SEP-2106). Before, it had to be an object,
//! and a client of that time refuses the whole tool list for one other schema. So such a client gets
//! the value as the member `result` of an object, which is what the official SDKs send it.

use crate::wire::protocol::describes_object;
use crate::wire::{Json, Object};

/// Keywords whose values are data, in which `$ref` means nothing.
const DATA: [&str; 4] = ["const", "enum", "default", "examples"];
/// Keywords whose members are schemas under names of the author's choice.
const MAPS: [&str; 6] =
    ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"];
/// Bounds the recursion. No real schema comes near it.
const MAX_DEPTH: usize = 128;

/// Wraps the output schemas on a page of `tools/list`.
pub fn wrap_schemas(page: &mut Object) {
    let tools = page.get("tools").filter(|tools| tools.text().contains("outputSchema"));
    let Some(tools) = tools.and_then(Json::items) else { return };
    let wrapped = |tool: &Json| {
        let tool = tool.object()?;
        let schema = tool.get("outputSchema").filter(|it| !describes_object(it))?.clone();
        Some(tool.with("outputSchema", wrap_schema(&schema)).into())
    };
    page.set("tools", Json::array(tools.into_iter().map(|tool| wrapped(&tool).unwrap_or(tool))));
}

fn wrap_schema(schema: &Json) -> Object {
    let mut wrapper = Object::new();
    if let Some(dialect) = schema.object().and_then(|mut it| it.remove("$schema")) {
        wrapper.set("$schema", dialect);
    }
    wrapper
        .with("type", "object")
        .with("properties", Object::new().with("result", repoint(schema, 0)))
        .with("required", Json::literal(r#"["result"]"#))
}

/// Makes the references within a schema point to where it now stands in its wrapper.
fn repoint(schema: &Json, depth: usize) -> Json {
    if depth > MAX_DEPTH || !schema.text().contains('#') {
        return schema.clone();
    } else if let Some(schemas) = schema.items() {
        return Json::array(schemas.iter().map(|schema| repoint(schema, depth + 1)));
    }
    // References in a schema with an `$id` of its own are relative to that schema, wherever it is.
    let is_own_base = |it: &Object| it.string("$id").is_some_and(|id| !id.starts_with('#'));
    let Some(keywords) = schema.object().filter(|it| !is_own_base(it)) else {
        return schema.clone();
    };
    let repointed = |keyword: &str, value: &Json| match keyword {
        "$ref" | "$dynamicRef" => {
            let target = value.string()?;
            let pointer =
                target.strip_prefix('#').filter(|it| it.is_empty() || it.starts_with('/'))?;
            Some(Json::from(&*format!("#/properties/result{pointer}")))
        }
        _ if DATA.contains(&keyword) => None,
        _ if MAPS.contains(&keyword) => {
            let named = value.object()?;
            let named = named.members().map(|(name, schema)| (name, repoint(schema, depth + 1)));
            Some(named.collect::<Object>().into())
        }
        _ => Some(repoint(value, depth + 1)),
    };
    let keywords = keywords.members().map(|(keyword, value)| {
        let repointed = keyword.string().and_then(|keyword| repointed(&keyword, value));
        (keyword, repointed.unwrap_or_else(|| value.clone()))
    });
    keywords.collect::<Object>().into()
}

/// Wraps a tool's output unless it is an object. An object is wrapped too if its schema was.
pub fn wrap_output(result: &mut Object, has_wrapped_schema: impl FnOnce() -> bool) {
    let is_present = result.count("structuredContent") > 0;
    let output = match result.get("structuredContent") {
        Some(output) if !output.text().starts_with('{') => output.clone(),
        // A server that has both revisions may have been called in the older, and has wrapped it itself.
        Some(output) if is_wrapper(output) => return,
        // This is the gateway's own notice of a task, for the task tools.
        Some(output) if output.text().starts_with(r#"{"taskId":"#) => return,
        // Some servers write null for no output at all, so only the schema can tell that it is one.
        output if is_present && has_wrapped_schema() => {
            output.cloned().unwrap_or(Json::literal("null"))
        }
        _ => return,
    };
    // An older client may ignore structured output, so the value must be there as text too.
    let mut content = result.get("content").and_then(Json::items).unwrap_or_default();
    let is_text = |block: &Json| {
        block.object().is_some_and(|it| it.string("type").as_deref() == Some("text"))
    };
    if !output.text().starts_with('{') && !content.iter().any(is_text) {
        content.push(Object::new().with("type", "text").with("text", output.text()).into());
        result.set("content", Json::array(content));
    }
    result.set("structuredContent", Object::new().with("result", output));
}

fn is_wrapper(output: &Json) -> bool {
    output.text()[1..].trim_start().starts_with(r#""result""#)
        && output.object().is_some_and(|it| it.members().count() == 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(schema: &'static str) -> String {
        let wrapper = wrap_schema(&Json::literal(schema));
        wrapper.object("properties").unwrap().get("result").unwrap().text().into()
    }

    #[test]
    fn references_follow_the_schema_into_its_wrapper() {
        assert_eq!(
            wrapped(r##"{"anyOf":[{"$ref":"#"}],"$defs":{"default":{"$ref":"#/$defs/a"}}}"##),
            r##"{"anyOf":[{"$ref":"#/properties/result"}],"$defs":{"default":{"$ref":"#/properties/result/$defs/a"}}}"##
        );
    }

    #[test]
    fn data_anchors_and_schemas_with_their_own_base_are_left_alone() {
        for schema in [
            r##"{"const":{"$ref":"#"},"maximum":1.0e400}"##,
            r##"{"items":{"$ref":"#anchor"},"not":{"$ref":"other.json#/a"}}"##,
            r##"{"items":{"$id":"https://example.com/a","items":{"$ref":"#"}}}"##,
        ] {
            assert_eq!(wrapped(schema), schema);
        }
    }

    #[test]
    fn output_is_wrapped_when_an_older_client_could_not_read_it() {
        let text = |value| format!(r#""content":[{{"type":"text","text":"{value}"}}]"#);
        for (output, has_wrapped_schema, expected) in [
            ("[1]", false, format!(r#"{{"result":[1]}},{}"#, text("[1]"))),
            ("null", true, format!(r#"{{"result":null}},{}"#, text("null"))),
            ("{}", true, r#"{"result":{}}"#.into()),
            (r#"{"result":1}"#, true, r#"{"result":1}"#.into()),
            (r#"{"taskId":"a"}"#, true, r#"{"taskId":"a"}"#.into()),
            ("null", false, "null".into()),
            ("{}", false, "{}".into()),
        ] {
            let mut result = Object::new().with("structuredContent", Json::literal(output));
            wrap_output(&mut result, || has_wrapped_schema);
            assert_eq!(result.text(), format!(r#"{{"structuredContent":{expected}}}"#));
        }
    }
}
