//! Rust for `wit/`. The core uses these types as they are, so nothing is converted at the boundary.

#![allow(missing_docs)]

macro_rules! generate {
    ($($world:tt)*) => {
        wit_bindgen::generate!({
            $($world)*
            path: "../wit",
            generate_all,
            additional_derives: [PartialEq],
            default_bindings_module: "crate::bindings",
        });
    };
}

#[cfg(not(feature = "direct"))]
generate!(world: "toolkit",);

// The core is written on the types of `postgres` and `calls`. Unused imports leave no trace.
#[cfg(feature = "direct")]
generate!(
    inline: "package mcp-durable:build; world core {
        include mcp-durable:toolkit/direct@0.2.0;
        import mcp-durable:toolkit/postgres@0.2.0;
    }",
    generate_unused_types: true,
);

pub use calls::Running;
pub use exports::mcp_durable::toolkit::{cache, mcp, trace};
pub use mcp_durable::toolkit::*;
