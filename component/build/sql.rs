//! Writes a statement in each of the forms that Postgres is sent.

use std::collections::BTreeSet;

use crate::source::Statement;
use crate::types::{KEYED, NODE_VALUES};

/// One of `$1`, `$2` and so on.
pub struct Parameter {
    /// What follows the `@` in the source.
    pub reference: String,
    sql_type: String,
    /// The expression that the reference becomes, with `$` standing for the parameter.
    value: &'static str,
}

/// The node's values that the body names, then `given`, then `each`.
pub fn parameters(statement: &Statement) -> Vec<Parameter> {
    let mut all = Vec::new();
    let mut add = |reference: String, sql_type: &str, value| {
        all.push(Parameter { reference, sql_type: sql_type.into(), value });
    };
    for (name, sql_type) in NODE_VALUES {
        if statement.body.contains(&format!("@node.{name}")) {
            add(format!("node.{name}"), sql_type, "$");
        }
    }
    for field in &statement.given {
        add(field.name.clone(), field.kind.sql, "$");
    }
    for field in &statement.each {
        // A host's arrays hold neither booleans nor nulls, so those travel as other values.
        let (sql_type, value) = match (field.kind.sql, field.kind.nullable) {
            ("keyed", _) => {
                for (part, sql_type, per_entry) in KEYED {
                    add(
                        format!("{}.{part}", field.name),
                        sql_type,
                        if *per_entry { "$[n]" } else { "$" },
                    );
                }
                continue;
            }
            ("boolean", _) => ("bigint", "($[n] = 1)"),
            ("bigint", true) => ("bigint", "nullif($[n], -1)"),
            (sql_type, true) => (sql_type, "nullif($[n], '')"),
            (sql_type, false) => (sql_type, "$[n]"),
        };
        add(field.name.clone(), &format!("{sql_type}[]"), value);
    }
    all
}

/// How a form spells the parameter at a place, counted from 1.
type Spelling = fn(usize, &Parameter) -> String;

const BY_NAME: Spelling = |_, parameter| format!("_{}", parameter.reference.replace('.', "_"));
const BY_PLACE: Spelling = |place, parameter| format!("(${place}::{})", parameter.sql_type);

/// The body with its references replaced. With `single`, a batch has one entry.
fn body(statement: &Statement, spell: Spelling, single: bool) -> Result<String, String> {
    let parameters = parameters(statement);
    let mut pieces = statement.body.trim_end().split('@');
    let (mut sql, mut used) = (String::from(pieces.next().unwrap_or_default()), BTreeSet::new());
    for piece in pieces {
        let end = piece.find(|it: char| !it.is_ascii_alphanumeric() && !"_.".contains(it));
        let (reference, rest) = piece.split_at(end.unwrap_or(piece.len()));
        let index = parameters.iter().position(|it| it.reference == reference);
        let index = index.ok_or(format!("{}: @{reference} is not declared", statement.name))?;
        used.insert(index);
        sql += &parameters[index].value.replace('$', &spell(index + 1, &parameters[index]));
        sql += rest;
    }
    if let Some(unused) = (0..parameters.len()).find(|index| !used.contains(index)) {
        return Err(format!("{}: @{} is never used", statement.name, parameters[unused].reference));
    }

    let Some(first) = statement.each.first() else { return Ok(sql) };
    let index = parameters.iter().position(|it| it.reference == first.name).unwrap_or_default();
    let array = spell(index + 1, &parameters[index]);
    let entries = match single {
        true => "(SELECT 1 AS n) entry".into(),
        false => format!("generate_series(1, cardinality({array})) entry (n)"),
    };
    Ok(sql.replace("{entries}", &entries))
}

/// The statement by itself, for a connection that keeps it prepared.
pub fn prepared(statement: &Statement, single: bool) -> Result<String, String> {
    body(statement, BY_PLACE, single)
}

/// The PL/pgSQL of the statement's function.
pub fn function_body(statement: &Statement) -> Result<String, String> {
    let body = body(statement, BY_NAME, false)?;
    let block = match statement.is_block() {
        true => format!("\n#variable_conflict use_column\n{body}\n"),
        false => format!("\nBEGIN\nRETURN QUERY\n{body};\nEND\n"),
    };
    Ok(if statement.writes() { block.replacen("\nBEGIN\n", DURABLE_BEGIN, 1) } else { block })
}

/// An acknowledged write must be on disk, also in a database that is set up not to wait for that. A
/// function's own `SET` clause would end before the commit, while this lasts until it.
const DURABLE_BEGIN: &str = "
BEGIN
IF current_setting('synchronous_commit') = 'off' THEN PERFORM set_config('synchronous_commit', 'on', true); END IF;
";

/// What stands between the function's name and its body.
pub fn function_head(statement: &Statement) -> String {
    let parameters = parameters(statement);
    let arguments = parameters.iter().map(|it| format!("{} {}", BY_NAME(0, it), it.sql_type));
    let columns = statement.columns.iter().map(|it| format!("out_{} {}", it.name, it.kind.sql));
    let name_of = |setting: &str| setting.split(' ').next().map(String::from);
    let usual = USUAL_SETTINGS.iter().copied();
    let usual = usual.filter(|it| statement.settings.iter().all(|own| name_of(own) != name_of(it)));
    let settings = usual.chain(statement.settings.iter().map(String::as_str));
    format!(
        "({})\nRETURNS TABLE ({})\nLANGUAGE plpgsql SET {}",
        arguments.collect::<Vec<_>>().join(", "),
        columns.collect::<Vec<_>>().join(", "),
        settings.collect::<Vec<_>>().join(" SET "),
    )
}

/// With these a statement is planned once, and by its indexes even while the table is tiny.
///
/// The lock timeout is how long one locked row can hold up its batch, and is shorter than the time
/// that a node gives any statement by default. There is no statement timeout, since one that fired
/// just before the commit would cut short the wait for a synchronous standby.
pub const USUAL_SETTINGS: &[&str] = &[
    "plan_cache_mode = force_generic_plan",
    "enable_seqscan = off",
    "enable_bitmapscan = off",
    "jit = off",
    "lock_timeout = '500ms'",
];
