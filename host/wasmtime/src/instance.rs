//! Compiles the component once per process, and makes instances of it.

use std::sync::LazyLock;
use std::time::Duration;

use wasmtime::component::{Component, HasSelf, Linker, ResourceTable};
use wasmtime::{Cache, CacheConfig, Engine};
use wasmtime_wasi::clocks::{WasiClocks, WasiClocksCtx, WasiClocksCtxView};
use wasmtime_wasi::p2::bindings::{clocks, random};
use wasmtime_wasi::random::{WasiRandom, WasiRandomCtx};

use crate::Result;
use crate::bindings::{Toolkit, ToolkitPre, postgres};
use crate::bounds::{Bounds, Meter, fit_address_space};

const COMPONENT: &[u8] = include_bytes!("../toolkit.wasm");

/// How often a running instance is checked against its time limit.
const EPOCH: Duration = Duration::from_millis(250);

static COMPILED: LazyLock<Result<ToolkitPre<Imports>>> = LazyLock::new(|| Ok(compile()?));

fn compile() -> wasmtime::Result<ToolkitPre<Imports>> {
    let mut config = wasmtime::Config::new();
    config.epoch_interruption(true);
    fit_address_space(&mut config);
    // The cache only saves time, so a user with no cache folder goes without.
    config.cache(Cache::new(CacheConfig::new()).ok());
    let engine = Engine::new(&config)?;

    let mut linker = Linker::<Imports>::new(&engine);
    postgres::add_to_linker::<_, HasSelf<_>>(&mut linker, |imports| &mut imports.requests)?;
    clocks::monotonic_clock::add_to_linker::<_, WasiClocks>(&mut linker, Imports::clocks)?;
    clocks::wall_clock::add_to_linker::<_, WasiClocks>(&mut linker, Imports::clocks)?;
    random::random::add_to_linker::<_, WasiRandom>(&mut linker, |imports| &mut imports.random)?;
    let compiled = ToolkitPre::new(linker.instantiate_pre(&Component::new(&engine, COMPONENT)?)?)?;

    std::thread::Builder::new().name("mcp-durable-epoch".into()).spawn(move || {
        loop {
            std::thread::sleep(EPOCH);
            engine.increment_epoch();
        }
    })?;
    Ok(compiled)
}

/// What the component has asked of Postgres since the host last looked.
#[derive(Default)]
pub(crate) struct Requests {
    pub statements: Vec<postgres::Statement>,
    pub listen: Option<String>,
}

impl postgres::Host for Requests {
    fn query(&mut self, statement: postgres::Statement) {
        self.statements.push(statement);
    }

    fn listen(&mut self, channel: String) {
        self.listen = Some(channel);
    }
}

pub(crate) struct Imports {
    requests: Requests,
    clocks: WasiClocksCtx,
    random: WasiRandomCtx,
    table: ResourceTable,
    meter: Meter,
}

impl Imports {
    fn clocks(&mut self) -> WasiClocksCtxView<'_> {
        WasiClocksCtxView { ctx: &mut self.clocks, table: &mut self.table }
    }
}

/// One instance of the component. After a trap it is of no further use.
pub(crate) struct Instance {
    store: wasmtime::Store<Imports>,
    toolkit: Toolkit,
}

impl Instance {
    /// The first one in a process compiles the component, which blocks.
    pub fn new(bounds: Bounds) -> Result<Self> {
        let compiled = COMPILED.as_ref().map_err(Clone::clone)?;
        let imports = Imports {
            requests: Requests::default(),
            clocks: WasiClocksCtx::default(),
            random: WasiRandomCtx::default(),
            table: ResourceTable::new(),
            meter: Meter::new(bounds),
        };
        let mut store = wasmtime::Store::new(compiled.engine(), imports);
        store.limiter(|imports| &mut imports.meter);
        // The component's own limits decide how large a value may be.
        store.set_hostcall_fuel(usize::MAX);
        store.epoch_deadline_callback(|mut store| store.data_mut().meter.check_step());
        store.set_epoch_deadline(1);
        let toolkit = compiled.instantiate(&mut store)?;
        Ok(Self { store, toolkit })
    }

    /// Calls into the component, under the time limit.
    pub fn call<T>(
        &mut self,
        export: impl FnOnce(&Toolkit, &mut wasmtime::Store<Imports>) -> wasmtime::Result<T>,
    ) -> Result<T> {
        self.store.data_mut().meter.begin_step();
        self.store.set_epoch_deadline(1);
        Ok(export(&self.toolkit, &mut self.store)?)
    }

    pub fn requests(&mut self) -> &mut Requests {
        &mut self.store.data_mut().requests
    }
}
