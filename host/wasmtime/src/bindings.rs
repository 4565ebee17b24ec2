//! Rust for the `toolkit` world, generated from `wit/`.

wasmtime::component::bindgen!({
    world: "toolkit",
    path: "wit",
    additional_derives: [PartialEq, serde::Serialize, serde::Deserialize],
    with: {
        "wasi:clocks": wasmtime_wasi::p2::bindings::clocks,
        "wasi:random": wasmtime_wasi::p2::bindings::random,
    },
});

pub use self::mcp_durable::toolkit::*;
pub use exports::mcp_durable::toolkit::tasks::Running;
