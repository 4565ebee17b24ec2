//! Wraps a core module from `wit-bindgen` as a component: `mcp-durable-encode MODULE COMPONENT`.

use anyhow::{Context, Result, bail};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input, output] = arguments.as_slice() else {
        bail!("usage: mcp-durable-encode MODULE COMPONENT");
    };
    let module = std::fs::read(input).with_context(|| format!("cannot read {input}"))?;
    let component =
        wit_component::ComponentEncoder::default().module(&module)?.validate(true).encode()?;
    std::fs::write(output, component).with_context(|| format!("cannot write {output}"))
}
