//! The statements of `sql/statements`, as the build has generated them: for each, a struct of its
//! parameters and one of its rows.

use super::columns::{Columns, Keyed, Payload, Utf8};
use super::names::Names;
use super::row::Row;
use crate::bindings::types::{Cause, Status};
use crate::error::Result;
use crate::id::TaskId;

/// The schema that this release makes. Its functions are named after it, so that those of two
/// releases can stand together.
pub const SCHEMA_VERSION: u64 = 2;

/// What a statement can name as `@node.NAME`.
pub struct NodeValues {
    pub id: String,
    pub service: String,
    pub realm: String,
    /// A `LIKE` pattern for the services whose 0.1.0 tasks this node's owners may read.
    pub kin: String,
    pub release: String,
    pub reports_endings: bool,
    pub concurrency: Option<u32>,
    pub ttl_ms: Option<u64>,
    pub max_questions: u32,
    pub max_steps: u32,
    pub max_result_bytes: u64,
}

/// The parameters of a statement, or of one entry in a batch.
pub trait Parameters {
    /// The statement's place in [`SOURCES`].
    fn index(&self) -> usize;
    fn write(&self, node: &NodeValues, columns: &mut Columns);
}

pub trait Statement: Parameters + 'static {
    type Row: FromRow;
}

pub trait FromRow: Sized {
    fn from_row(row: &mut Row) -> Result<Self>;
}

/// A statement's SQL, before the names are filled in.
pub struct Source {
    pub name: &'static str,
    parameters: usize,
    /// Whether it may change or lock a row.
    pub writes: bool,
    pub form: Form,
}

pub enum Form {
    Plain(&'static str),
    Function {
        head: &'static str,
        body: &'static str,
        /// The body by itself: for one entry, and for several.
        prepared: Option<[&'static str; 2]>,
    },
}

/// A statement's SQL, ready to send.
pub struct Texts {
    pub anywhere: String,
    pub prepared: Option<[String; 2]>,
}

impl Source {
    /// What follows the table's name in that of the statement's function.
    pub fn function_suffix(&self) -> String {
        format!("v{SCHEMA_VERSION}_{}", self.name)
    }

    /// Each text starts with the comment `mark`.
    pub fn texts(&self, names: &Names, mark: &str) -> Texts {
        let render = |sql| [mark, &names.render(sql)].concat();
        let prepared = match self.form {
            Form::Plain(sql) => return Texts { anywhere: render(sql), prepared: None },
            Form::Function { prepared, .. } => prepared,
        };
        let places: Vec<String> = (1..=self.parameters).map(|place| format!("${place}")).collect();
        let function = names.qualified(&self.function_suffix());
        Texts {
            anywhere: format!("{mark}SELECT * FROM {function}({})", places.join(", ")),
            prepared: prepared.map(|texts| texts.map(render)),
        }
    }
}

pub use generated::*;

#[allow(unused, reason = "a statement need not use every argument of `write`, or every column")]
mod generated {
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/statements.rs"));
}
