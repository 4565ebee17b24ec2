//! Connections to Postgres.

mod connections;
mod database;
mod direct;
mod heartbeat;
mod listener;
mod target;
mod value;

pub(crate) use connections::Rows;
pub(crate) use database::{Database, Source};
pub use deadpool_postgres::Pool;
pub(crate) use listener::{Heard, listen};
pub use target::Target;

/// An error with its causes, which the driver's own text leaves out.
pub(crate) fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
