//! Puts together the SQL that makes and upgrades the schema.

use sha2::{Digest, Sha256};

use crate::bindings::settings::Config;
use crate::database::Names;
use crate::database::statements::{Form, SCHEMA_VERSION, SOURCES, USUAL_SETTINGS};
use crate::error::Result;
use crate::settings::Settings;

macro_rules! sql {
    ($path:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/sql/", $path, ".sql"))
    };
}

const STEPS: [&str; SCHEMA_VERSION as usize] = [sql!("steps/1"), sql!("steps/2")];

/// The functions of 0.1.0, whose names carry no version.
const RETIRED: &str = "abandoned answer ask beat by_index cancel create create_once delete expire \
    extend finish is_served leave origin read redeem requeue resume ring set_message survey take watch";

/// The SQL that makes the schema or brings it up to date.
pub fn schema_sql(config: &Config) -> Result<String> {
    Ok(upgrade(&Names::new(&Settings::new(config)?)))
}

/// The statements that build the indexes without holding up writes.
pub fn index_sql(config: &Config) -> Result<String> {
    let names = Names::new(&Settings::new(config)?);
    let builds: String = indexes(&names).map(|index| index.create(true) + ";\n").collect();
    Ok(format!("{}\n{builds}", drop_unfinished_indexes(&names)))
}

/// Gives a connection the settings that the functions have.
pub fn session_sql() -> String {
    let usual: String = USUAL_SETTINGS.iter().map(|setting| format!("SET {setting}; ")).collect();
    usual
        + "SELECT set_config('synchronous_commit', 'on', false) \
           WHERE current_setting('synchronous_commit') = 'off'"
}

pub fn upgrade(names: &Names) -> String {
    let steps = STEPS.iter().zip(1..).map(|(step, number)| {
        format!("IF found_version < {number} THEN\n{}END IF;\n\n", names.render(step))
    });
    let all_functions = [("all_functions", list(all_functions(names).map(|it| it.name)))];
    let hex = |digest: Vec<u8>| digest.iter().map(|byte| format!("{byte:02x}")).collect();
    let parts = [
        ("schema_version", SCHEMA_VERSION.to_string()),
        ("steps_to_run", steps.collect()),
        ("functions", functions(names).map(|function| function.definition).collect()),
        ("function_names", list(functions(names).map(|function| function.name))),
        ("function_digests", list(functions(names).map(|function| hex(function.digest)))),
        ("sweep_function", sweep_function(names).definition),
        ("indexes", indexes(names).map(|index| index.create(false) + ";\n").collect()),
        ("retired_functions", list(retired_functions(names))),
        ("rights", names.render_with(sql!("upgrade/rights"), &all_functions)),
    ];
    names.render_with(sql!("upgrade/upgrade"), &parts)
}

pub fn drop_unfinished_indexes(names: &Names) -> String {
    let index_names = [("index_names", list(indexes(names).map(|index| index.name)))];
    names.render_with(sql!("upgrade/drop_unfinished_indexes"), &index_names)
}

pub fn retired_functions(names: &Names) -> impl Iterator<Item = String> {
    RETIRED.split(' ').map(|suffix| names.derived(suffix))
}

pub struct Function {
    pub name: String,
    /// Of its body, which is how a node knows that the database has this very function.
    pub digest: Vec<u8>,
    definition: String,
}

impl Function {
    fn new(names: &Names, suffix: &str, head: &str, body: &str) -> Self {
        let qualified = names.qualified(suffix);
        Self {
            name: names.derived(suffix),
            digest: Sha256::digest(body).to_vec(),
            definition: format!("CREATE OR REPLACE FUNCTION {qualified}{head} AS $${body}$$;\n\n"),
        }
    }
}

pub fn all_functions(names: &Names) -> impl Iterator<Item = Function> {
    functions(names).chain([sweep_function(names)])
}

/// The functions of this release's statements, whose names carry the schema's version.
fn functions(names: &Names) -> impl Iterator<Item = Function> {
    SOURCES.iter().filter_map(|source| {
        let Form::Function { head, body, .. } = source.form else { return None };
        Some(Function::new(names, &source.function_suffix(), head, &names.render(body)))
    })
}

/// The documented `<table>_sweep`, which calls this release's statement.
pub fn sweep_function(names: &Names) -> Function {
    let statement = names.qualified(&format!("v{SCHEMA_VERSION}_sweep"));
    let body = format!("BEGIN RETURN (SELECT * FROM {statement}(most)); END");
    Function::new(names, "sweep", "(most bigint)\nRETURNS bigint\nLANGUAGE plpgsql", &body)
}

pub struct Index {
    pub name: String,
    /// What follows `ON`.
    definition: String,
}

impl Index {
    pub fn create(&self, concurrently: bool) -> String {
        let how = if concurrently { " CONCURRENTLY" } else { "" };
        format!("CREATE INDEX{how} IF NOT EXISTS \"{}\" ON {}", self.name, self.definition)
    }
}

pub fn indexes(names: &Names) -> impl Iterator<Item = Index> {
    let lines = sql!("upgrade/indexes").lines().filter(|line| !line.starts_with("--"));
    lines.filter_map(|line| line.split_once(": ")).map(|(suffix, definition)| Index {
        name: names.derived(suffix),
        definition: format!("{} {definition}", names.render("{tasks}")),
    })
}

/// The names hold only letters, digits and underscores.
fn list(names: impl Iterator<Item = String>) -> String {
    names.map(|name| format!("'{name}'")).collect::<Vec<_>>().join(", ")
}
