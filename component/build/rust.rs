//! Writes the Rust for the statements.

use std::collections::BTreeMap;

use crate::source::{Field, Statement};
use crate::sql;

pub fn generate(statements: &[Statement]) -> Result<String, String> {
    let mut code = String::new();
    let mut rows: BTreeMap<String, &[Field]> = BTreeMap::new();
    for (index, statement) in statements.iter().enumerate() {
        let row = statement.shared_row.clone().unwrap_or(type_name(statement) + "Row");
        // The lane takes a batch's first column.
        let columns = &statement.columns[usize::from(!statement.each.is_empty())..];
        if rows.insert(row.clone(), columns).is_some_and(|other| other != columns) {
            return Err(format!("{}: its columns are not those of {row}", statement.name));
        }
        code += &parameters_struct(statement, index, &row);
    }
    code.extend(rows.into_iter().map(|(name, columns)| row_struct(&name, columns)));

    let sources = statements.iter().map(source).collect::<Result<String, String>>()?;
    code += &format!("pub static SOURCES: [Source; {}] = [\n{sources}];\n", statements.len());
    Ok(code + &format!("pub const USUAL_SETTINGS: &[&str] = &{:?};\n", sql::USUAL_SETTINGS))
}

fn type_name(statement: &Statement) -> String {
    statement.name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

fn source(statement: &Statement) -> Result<String, String> {
    let form = if statement.plain {
        format!("Form::Plain({:?})", sql::prepared(statement, false)?)
    } else {
        let is_simple_batch = !statement.each.is_empty() && !statement.is_block();
        let texts = [sql::prepared(statement, true)?, sql::prepared(statement, false)?];
        format!(
            "Form::Function {{ head: {:?}, body: {:?}, prepared: {:?} }}",
            sql::function_head(statement),
            sql::function_body(statement)?,
            is_simple_batch.then_some(texts),
        )
    };
    let count = sql::parameters(statement).len();
    let (name, writes) = (&statement.name, statement.writes());
    Ok(format!(
        "Source {{ name: {name:?}, parameters: {count}, writes: {writes}, form: {form} }},\n"
    ))
}

fn parameters_struct(statement: &Statement, index: usize, row: &str) -> String {
    let (mut fields, mut writes) = (String::new(), String::new());
    for parameter in sql::parameters(statement) {
        if parameter.reference.starts_with("node.") {
            writes += &format!("columns.given(&{});\n", parameter.reference);
        }
    }
    for (method, list) in [("given", &statement.given), ("each", &statement.each)] {
        for Field { name, kind } in list {
            fields += &format!("pub {name}: {},\n", kind.parameter());
            writes += &format!("columns.{method}(&self.{name});\n");
        }
    }
    let name = type_name(statement);
    format!(
        "pub struct {name} {{\n{fields}}}
        impl Parameters for {name} {{
            fn index(&self) -> usize {{ {index} }}
            fn write(&self, node: &NodeValues, columns: &mut Columns) {{\n{writes}}}
        }}
        impl Statement for {name} {{ type Row = {row}; }}\n"
    )
}

fn row_struct(name: &str, columns: &[Field]) -> String {
    let field = |Field { name, kind }: &Field| format!("pub {name}: {},\n", kind.column());
    let fields: String = columns.iter().map(field).collect();
    let reads: String = columns.iter().map(|it| format!("{}: row.next()?,\n", it.name)).collect();
    format!(
        "pub struct {name} {{\n{fields}}}
        impl FromRow for {name} {{
            fn from_row(row: &mut Row) -> Result<Self> {{ Ok(Self {{\n{reads}}}) }}
        }}\n"
    )
}
