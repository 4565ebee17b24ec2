//! All that the `direct` world needs of a runtime: WASI, and one blocking `query`. It uses nothing
//! from the `mcp-durable` crate.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, NoTls};
use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime::{Cache, CacheConfig, Engine, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use self::bindings::mcp_durable::toolkit::database;
use self::bindings::mcp_durable::toolkit::sql::{DatabaseError, Row, Value};

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        interfaces: "import mcp-durable:toolkit/database@0.2.0;",
    });
}

/// One connection, which outlives the instances that use it.
pub struct Connection {
    runtime: Runtime,
    client: Client,
}

impl Connection {
    pub fn open(url: &str) -> wasmtime::Result<Arc<Self>> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (client, connection) = runtime.block_on(tokio_postgres::connect(url, NoTls))?;
        runtime.spawn(connection);
        Ok(Arc::new(Self { runtime, client }))
    }

    pub fn query(
        &self,
        sql: &str,
        params: &[Value],
        timeout: Duration,
    ) -> wasmtime::Result<Vec<Row>> {
        let params: Vec<_> = params.iter().map(parameter).collect();
        let rows =
            async { tokio::time::timeout(timeout, self.client.query_typed(sql, &params)).await };
        let rows = self.runtime.block_on(rows)??;
        rows.iter().map(|row| (0..row.len()).map(|index| column(row, index)).collect()).collect()
    }
}

fn parameter(value: &Value) -> (&(dyn ToSql + Sync), Type) {
    match value {
        Value::Null => (&None::<String>, Type::UNKNOWN),
        Value::Boolean(it) => (it, Type::BOOL),
        Value::Integer(it) => (it, Type::INT8),
        Value::Text(it) => (it, Type::TEXT),
        Value::Bytes(it) => (it, Type::BYTEA),
        Value::Integers(it) => (it, Type::INT8_ARRAY),
        Value::Texts(it) => (it, Type::TEXT_ARRAY),
        Value::ByteStrings(it) => (it, Type::BYTEA_ARRAY),
    }
}

fn column(row: &tokio_postgres::Row, index: usize) -> wasmtime::Result<Value> {
    let value = match *row.columns()[index].type_() {
        Type::BOOL => row.try_get::<_, Option<_>>(index)?.map(Value::Boolean),
        Type::INT8 => row.try_get::<_, Option<_>>(index)?.map(Value::Integer),
        Type::BYTEA => row.try_get::<_, Option<_>>(index)?.map(Value::Bytes),
        Type::INT8_ARRAY => row.try_get::<_, Option<_>>(index)?.map(Value::Integers),
        Type::TEXT_ARRAY => row.try_get::<_, Option<_>>(index)?.map(Value::Texts),
        Type::BYTEA_ARRAY => row.try_get::<_, Option<_>>(index)?.map(Value::ByteStrings),
        _ => row.try_get::<_, Option<_>>(index)?.map(Value::Text),
    };
    Ok(value.unwrap_or(Value::Null))
}

/// The state of one instance.
pub struct Host {
    connection: Option<Arc<Connection>>,
    wasi: WasiCtx,
    table: ResourceTable,
}

impl Host {
    pub fn linker() -> wasmtime::Result<Linker<Self>> {
        let mut config = wasmtime::Config::new();
        config.cache(Cache::new(CacheConfig::new()).ok());
        let mut linker = Linker::new(&Engine::new(&config)?);
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
        database::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
        Ok(linker)
    }

    pub fn store(engine: &Engine, connection: Option<Arc<Connection>>) -> Store<Self> {
        let (wasi, table) = (WasiCtx::builder().build(), ResourceTable::new());
        let mut store = Store::new(engine, Self { connection, wasi, table });
        store.set_hostcall_fuel(usize::MAX);
        store
    }
}

impl database::Host for Host {
    fn query(
        &mut self,
        sql: String,
        params: Vec<Value>,
        timeout_ms: u64,
    ) -> Result<Vec<Row>, DatabaseError> {
        let connection =
            self.connection.as_ref().ok_or_else(|| wasmtime::format_err!("no connection"));
        let rows =
            connection.and_then(|it| it.query(&sql, &params, Duration::from_millis(timeout_ms)));
        rows.map_err(|error| {
            match error.downcast_ref().and_then(tokio_postgres::Error::as_db_error) {
                Some(refusal) => DatabaseError {
                    sqlstate: Some(refusal.code().code().into()),
                    message: refusal.message().into(),
                },
                None => DatabaseError { sqlstate: None, message: format!("{error:#}") },
            }
        })
    }
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}
