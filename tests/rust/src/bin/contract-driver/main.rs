//! Lets the contract suite drive the wasmtime host. `docs/hosts.md` describes the protocol.

mod node;
mod plain;
mod wire;

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Write;
use std::rc::Rc;

use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};

use node::Node;
use wire::{Outcome, Refusal, Request};

#[derive(Default)]
struct Driver {
    nodes: RefCell<HashMap<String, Rc<Node>>>,
    aborts: RefCell<HashMap<u64, Rc<Notify>>>,
}

impl Driver {
    async fn serve(self: Rc<Self>, request: Request) {
        let abort = Rc::new(Notify::new());
        let id = request.id();
        self.aborts.borrow_mut().insert(id, abort.clone());
        let outcome = tokio::select! {
            outcome = self.perform(request) => outcome,
            () = abort.notified() => Err(Refusal::new("aborted", "the request was aborted")),
        };
        self.aborts.borrow_mut().remove(&id);
        let line = wire::reply(id, outcome);
        std::io::stdout().write_all(line.as_bytes()).expect("the suite reads every reply");
    }

    async fn perform(&self, mut request: Request) -> Outcome {
        match request.take::<String>("op")?.as_str() {
            "hello" => Ok(json!({ "lacks": [] })),
            "schemaSql" => Ok(request.take::<mcp_durable::Config>("config")?.schema_sql()?.into()),
            "abort" => {
                if let Some(abort) = self.aborts.borrow().get(&request.take("request")?) {
                    abort.notify_one();
                }
                Ok(Value::Null)
            }
            "open" => {
                let node = Node::open(&mut request).await?;
                self.nodes.borrow_mut().insert(request.take("node")?, Rc::new(node));
                Ok(Value::Null)
            }
            operation => {
                let node = self.nodes.borrow()[&request.take::<String>("node")?].clone();
                node.perform(operation, request).await
            }
        }
    }
}

// One thread, so that the requests of a line start in order and reach the node together.
#[tokio::main(flavor = "current_thread")]
async fn main() {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let (sender, mut lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    let driver = Rc::new(Driver::default());
    let serve = async {
        while let Some(line) = lines.recv().await {
            for request in Request::parse_line(&line) {
                tokio::task::spawn_local(driver.clone().serve(request));
            }
        }
    };
    tokio::task::LocalSet::new().run_until(serve).await;
}
