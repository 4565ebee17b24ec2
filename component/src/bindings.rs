//! Rust for `wit/`. The core uses these types as they are, so nothing is converted at the boundary.

#![allow(missing_docs)]

wit_bindgen::generate!({
    world: "toolkit",
    path: "../wit",
    generate_all,
    additional_derives: [PartialEq],
    default_bindings_module: "$crate::bindings",
});

pub use exports::mcp_durable::toolkit::tasks::Running;
pub use exports::mcp_durable::toolkit::{cache, trace};
pub use mcp_durable::toolkit::*;
