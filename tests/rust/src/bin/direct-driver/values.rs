//! Converts the protocol's JSON to and from component values, led by their WIT types.

use heck::ToLowerCamelCase;
use serde_json::{Value, json};
use wasmtime::component::{Type, Val};

/// A member of a request or record, by its WIT name.
pub fn member(object: &Value, name: &str, ty: &Type) -> Val {
    match (object.get(name.to_lower_camel_case()), ty) {
        // The protocol spreads the fields of these records over the request itself.
        (None, Type::Record(_)) => lower(object, ty),
        (json, _) => lower(json.unwrap_or(&Value::Null), ty),
    }
}

fn lower(json: &Value, ty: &Type) -> Val {
    let number = || json.as_u64().unwrap_or_else(|| panic!("{json} is not a whole number"));
    match (ty, json) {
        (Type::Option(_), Value::Null) => Val::Option(None),
        (Type::Option(some), _) => Val::Option(Some(Box::new(lower(json, &some.ty())))),
        (Type::Bool, _) => Val::Bool(*json == true),
        (Type::U8, _) => Val::U8(number() as u8),
        (Type::U32, _) => Val::U32(number() as u32),
        (Type::U64, _) => Val::U64(number()),
        (Type::String, Value::String(text)) => Val::String(text.clone()),
        (Type::Enum(_), Value::String(case)) => Val::Enum(case.replace('_', "-")),
        // The only variant in an argument is a time to live.
        (Type::Variant(_), Value::String(case)) => Val::Variant(case.clone(), None),
        (Type::Variant(_), _) => Val::Variant("limited".into(), Some(Box::new(Val::U64(number())))),
        (Type::List(_), Value::String(text)) => Val::List(text.bytes().map(Val::U8).collect()),
        (Type::List(list), _) => {
            let items = json.as_array().into_iter().flatten();
            Val::List(items.map(|item| lower(item, &list.ty())).collect())
        }
        (Type::Record(record), _) => {
            let fields = record.fields().map(|it| (it.name.into(), member(json, it.name, &it.ty)));
            Val::Record(fields.collect())
        }
        _ => panic!("{json} is not a {ty:?}"),
    }
}

/// A function's return value, as a reply's `ok` or `error`.
pub fn outcome(value: Val) -> Result<Value, Value> {
    match value {
        Val::Result(Ok(value)) => Ok(value.map_or(Value::Null, |value| lift(*value))),
        Val::Result(Err(error)) => Err(refusal(*error.expect("every error has a payload"))),
        value => Ok(lift(value)),
    }
}

fn refusal(error: Val) -> Value {
    match error {
        Val::Variant(case, Some(inner)) if case == "refused" || case == "failed" => refusal(*inner),
        Val::Variant(case, detail) => json!({
            "kind": if case == "too-long" { "limit" } else { &case },
            "message": detail.map_or(case.clone(), |detail| lift(*detail).to_string()),
        }),
        error => lift(error),
    }
}

fn lift(value: Val) -> Value {
    match value {
        Val::Bool(flag) => flag.into(),
        Val::U8(number) => number.into(),
        Val::U32(number) => number.into(),
        Val::U64(number) => number.into(),
        Val::Enum(case) if case == "input-required" => "input_required".into(),
        Val::String(text) | Val::Enum(text) => text.into(),
        Val::Option(value) => value.map_or(Value::Null, |value| lift(*value)),
        Val::List(items) => items.into_iter().map(lift).collect(),
        Val::Record(fields) => {
            fields.into_iter().map(|(name, it)| (name.to_lower_camel_case(), lift(it))).collect()
        }
        other => panic!("no export returns {other:?}"),
    }
}
