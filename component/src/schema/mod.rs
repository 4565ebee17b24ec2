//! The schema: its SQL, the check of it, and its upgrade.

mod check;
mod indexes;
mod script;

pub use script::{index_sql, schema_sql, session_sql};
