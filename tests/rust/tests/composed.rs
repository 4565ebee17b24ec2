//! The example component, plugged into the `direct` one as `wac plug` does, and run under a bare
//! linker with a new instance for each call.

use std::time::Duration;

use mcp_durable_tests::bare_host::{Connection, Host};
use wac_graph::types::Package;
use wac_graph::{CompositionGraph, EncodeOptions};
use wasmtime::component::Component;

wasmtime::component::bindgen!({
    path: ["../../wit", "../../component/example/wit"],
    world: "example:library/library",
});

fn compose() -> wasmtime::Result<Vec<u8>> {
    let mut graph = CompositionGraph::new();
    let mut register = |name: &str| -> wasmtime::Result<_> {
        let path = format!("{}/../../component/built/{name}.wasm", env!("CARGO_MANIFEST_DIR"));
        let package = Package::from_file(name, None, path, graph.types_mut()).expect("it is built");
        Ok(graph.register_package(package)?)
    };
    let (plug, socket) = (register("direct")?, register("example")?);
    wac_graph::plug(&mut graph, vec![plug], socket)?;
    Ok(graph.encode(EncodeOptions::default())?)
}

#[test]
fn a_composed_tool_pages_with_a_handle_and_finishes_a_detached_task() -> wasmtime::Result<()> {
    let connection = Connection::open(&std::env::var("TEST_DATABASE_URL")?)?;
    let schema = format!("composed_{:x}", fastrand::u64(..));
    let mut linker = Host::linker()?;
    let name = schema.clone();
    linker.root().func_wrap("schema", move |_, (): ()| Ok((name.clone(),)))?;
    let component = Component::new(linker.engine(), compose()?)?;
    let library = LibraryPre::new(linker.instantiate_pre(&component)?)?;
    macro_rules! call {
        ($export:ident($($argument:expr),*)) => {{
            let mut store = Host::store(library.engine(), Some(connection.clone()));
            library.instantiate(&mut store)?.$export(&mut store, $($argument),*)?
        }};
    }

    let mut pages = vec![call!(call_browse("ada", None)).unwrap()];
    while let Some(cursor) = pages.last().and_then(|page| page.next_cursor.clone()) {
        assert!(call!(call_browse("eve", Some(&cursor))).unwrap_err().contains("WrongOwner"));
        assert!(call!(call_deliver(&cursor)).unwrap_err().contains("WrongPurpose"));
        pages.push(call!(call_browse("ada", Some(&cursor))).unwrap());
    }
    let titles: Vec<String> = pages.iter().map(|page| page.titles.join(" ")).collect();
    assert_eq!(titles, ["Beloved Dune", "Emma Kindred", "Ulysses"]);

    let (task, receipt) = call!(call_request("ada", 3)).unwrap();
    assert_eq!(call!(call_outcome("ada", &task)), Ok(None));
    call!(call_deliver(&receipt)).unwrap();
    assert!(call!(call_outcome("ada", &task)).unwrap().unwrap().contains("delivered"));
    assert!(call!(call_outcome("eve", &task)).unwrap_err().contains("not found"));

    connection.query(&format!("DROP SCHEMA {schema} CASCADE"), &[], Duration::from_secs(30))?;
    Ok(())
}
