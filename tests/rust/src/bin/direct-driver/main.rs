//! Lets the contract suite drive the `direct` world, with a new instance for every call.
//! `docs/hosts.md` describes the protocol, whose arguments have the names of the WIT parameters.

mod values;

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime};

use heck::ToKebabCase;
use mcp_durable_tests::bare_host::{Connection, Host};
use serde_json::{Value, json};
use wasmtime::Store;
use wasmtime::component::{Component, Instance, InstancePre, Val};

const COMPONENT: &[u8] = include_bytes!("../../../../../component/built/direct.wasm");
const POLL: Duration = Duration::from_millis(20);

type Outcome = Result<Value, Value>;

/// One node of the suite: no more than its options and a connection.
struct Node {
    component: InstancePre<Host>,
    /// Its `open` request.
    options: Option<Value>,
    connection: Option<Arc<Connection>>,
    accepting: bool,
}

impl Node {
    /// Each node has a thread, so that nodes really race.
    fn start(component: InstancePre<Host>) -> mpsc::Sender<Value> {
        let (sender, requests) = mpsc::channel();
        let mut node = Self { component, options: None, connection: None, accepting: false };
        let mut pending = Vec::new();
        std::thread::spawn(move || {
            loop {
                let patience = if pending.is_empty() { Duration::MAX } else { POLL };
                match requests.recv_timeout(patience) {
                    Err(mpsc::RecvTimeoutError::Disconnected) => return,
                    received => pending.extend(received),
                }
                pending.retain_mut(|request| {
                    node.serve(request).map(|it| reply(request, it)).is_none()
                });
            }
        });
        sender
    }

    /// `None` means that the request must be tried again later.
    fn serve(&mut self, request: &mut Value) -> Option<Outcome> {
        Some(match request["op"].as_str().expect("a request has an op") {
            "hello" => {
                Ok(json!({ "lacks": ["held", "waiting", "batching", "background", "operator"] }))
            }
            "open" => {
                self.connection = Connection::open(request["url"].as_str()?).ok();
                self.options = Some(request.clone());
                self.call("store", "ready", request).inspect_err(|_| self.connection = None)
            }
            operation @ ("accept" | "stopAccepting" | "close") => {
                self.accepting = operation == "accept";
                self.connection.take_if(|_| operation == "close");
                Ok(Value::Null)
            }
            "nextRun" if !self.accepting => Ok(Value::Null),
            "nextRun" => {
                Some(self.call("store", "resume", request)).filter(|it| *it != Ok(Value::Null))?
            }
            "mint" | "read" => self.handle(request),
            "cachePreset" => self.call("cache", "preset", request),
            "cacheStamp" => self.call("cache", "stamp", request),
            "cursorLifetime" => {
                self.call("cache", "cursor-lifetime", &json!({ "pageTtlMs": request["ttlMs"] }))
            }
            "traceExtract" => self.call("trace", "extract", request),
            "traceInject" => self.call("trace", "inject", request),
            operation => self.call("store", &operation.to_kebab_case(), request),
        })
    }

    /// The protocol leaves `now` optional, and has payloads as text.
    fn handle(&self, request: &mut Value) -> Outcome {
        if request["now"].is_null() {
            let now = SystemTime::UNIX_EPOCH.elapsed().expect("it is after 1970");
            request["now"] = (now.as_millis() as u64).into();
        }
        let value = self.call("store", request["op"].as_str().unwrap_or_default(), request)?;
        Ok(match serde_json::from_value(value.clone()) {
            Ok(bytes) if value.is_array() => String::from_utf8(bytes).expect("it was text").into(),
            _ => value,
        })
    }

    fn call(&self, interface: &str, function: &str, request: &Value) -> Outcome {
        let mut store = Host::store(self.component.engine(), self.connection.clone());
        let instance = self.component.instantiate(&mut store).expect("it instantiates");
        if let Some(options) = &self.options {
            invoke(&mut store, instance, "store", "open", options)?;
        }
        invoke(&mut store, instance, interface, function, request)
    }
}

fn invoke(
    store: &mut Store<Host>,
    instance: Instance,
    interface: &str,
    name: &str,
    request: &Value,
) -> Outcome {
    let interface = format!("mcp-durable:toolkit/{interface}@0.2.0");
    let interface = instance.get_export_index(&mut *store, None, &interface);
    let function = instance
        .get_export_index(&mut *store, interface.as_ref(), name)
        .and_then(|index| instance.get_func(&mut *store, index))
        .ok_or_else(|| json!({ "kind": "protocol", "message": format!("no function {name}") }))?;
    let ty = function.ty(&*store);
    let arguments: Vec<Val> =
        ty.params().map(|(name, ty)| values::member(request, name, &ty)).collect();
    let mut results = [Val::Bool(false)];
    function
        .call(store, &arguments, &mut results)
        .map_err(|trap| json!({ "kind": "trap", "message": format!("{trap:#}") }))?;
    let [result] = results;
    values::outcome(result)
}

fn reply(request: &Value, outcome: Outcome) {
    match outcome {
        Ok(value) => println!("{}", json!({ "id": request["id"], "ok": value })),
        Err(error) => println!("{}", json!({ "id": request["id"], "error": error })),
    }
}

fn main() -> wasmtime::Result<()> {
    let linker = Host::linker()?;
    let component = linker.instantiate_pre(&Component::new(linker.engine(), COMPONENT)?)?;
    let mut nodes = HashMap::new();
    for line in std::io::stdin().lines() {
        for request in serde_json::from_str::<Vec<Value>>(&line?)? {
            let node = nodes.entry(request["node"].to_string());
            node.or_insert_with(|| Node::start(component.clone())).send(request)?;
        }
    }
    Ok(())
}
