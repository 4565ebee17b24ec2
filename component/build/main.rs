//! Generates each statement's function, prepared texts and Rust types from `sql/statements`.
//! `sql/README.md` describes the source.

mod rust;
mod source;
mod sql;
mod types;

use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=sql/statements");
    let mut paths = Vec::new();
    for file in fs::read_dir("sql/statements")? {
        paths.push(file?.path());
    }
    paths.sort();

    let mut statements = Vec::new();
    for path in paths {
        let parsed = source::parse(&fs::read_to_string(&path)?);
        statements.extend(parsed.map_err(|problem| format!("{}: {problem}", path.display()))?);
    }
    let generated = PathBuf::from(env::var("OUT_DIR")?).join("statements.rs");
    Ok(fs::write(generated, rust::generate(&statements)?)?)
}
