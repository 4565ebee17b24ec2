//! The operations on tasks.
//!
//! A write is one guarded statement that returns only the rows it changed. When the guard refuses,
//! a read finds out why: the task is gone, finished or overdue, the claim is stale, or an earlier try
//! of the same write had already worked.

mod change;
mod create;
mod listing;
mod names;
mod operator;
mod owner;
mod preview;
mod questions;
mod read;
mod settle;
mod start;
mod steps;
mod sweep;
mod worker;

pub use settle::Loss;
pub use worker::Outcome;
