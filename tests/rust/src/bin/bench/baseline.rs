//! Replays the statements of two published Postgres task stores, from `tests/bench/baselines`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use deadpool_postgres::{Manager, Object, Pool};
use tokio::sync::oneshot;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, NoTls, Row};

use crate::measure::Lifecycle;
use crate::sql::{Scratch, listen};
use crate::workload::{ANSWER, QUESTION, owner, result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Design {
    A,
    B,
}

impl Design {
    fn statements(self, schema: &str) -> HashMap<&'static str, String> {
        let file = match self {
            Self::A => include_str!("../../../../bench/baselines/a.sql"),
            Self::B => include_str!("../../../../bench/baselines/b.sql"),
        };
        let sections = file.split("-- name: ").skip(1).filter_map(|it| it.split_once('\n'));
        sections.map(|(name, sql)| (name, sql.trim().replace("{s}", schema))).collect()
    }

    pub async fn install(self, scratch: &Scratch, rows: usize) -> Result<()> {
        let statements = self.statements(&scratch.schema);
        scratch.client.batch_execute(&statements["schema"]).await?;
        scratch.client.execute(&statements["seed"], &[&rows.to_string(), &result("")]).await?;
        Ok(())
    }
}

/// One node of a baseline store.
#[derive(Clone)]
struct Node {
    design: Design,
    pool: Pool,
    statements: Arc<HashMap<&'static str, String>>,
    channel: String,
    /// A transaction pooler cannot keep prepared statements.
    prepared: bool,
    waiters: Arc<Mutex<HashMap<String, oneshot::Sender<String>>>>,
}

pub struct Options<'a> {
    pub design: Design,
    pub url: &'a str,
    pub schema: &'a str,
    pub pool_size: usize,
    pub prepared: bool,
}

impl Node {
    fn new(options: &Options) -> Result<Self> {
        let manager = Manager::new(options.url.parse()?, NoTls);
        Ok(Self {
            design: options.design,
            pool: Pool::builder(manager).max_size(options.pool_size).build()?,
            statements: Arc::new(options.design.statements(options.schema)),
            channel: format!("{}_{}", options.schema, fastrand::u32(..)),
            prepared: options.prepared,
            waiters: Arc::default(),
        })
    }

    async fn on(&self, client: &Object, name: &str, params: &[&str]) -> Result<Vec<Row>> {
        let sql = &self.statements[name];
        let params = params.iter().map(|param| param as &(dyn ToSql + Sync));
        Ok(if self.prepared {
            client.query(&client.prepare_cached(sql).await?, &params.collect::<Vec<_>>()).await?
        } else {
            client.query_typed(sql, &params.map(|it| (it, Type::TEXT)).collect::<Vec<_>>()).await?
        })
    }

    async fn run(&self, name: &str, params: &[&str]) -> Result<Vec<Row>> {
        self.on(&self.pool.get().await?, name, params).await
    }

    async fn transaction(&self, steps: &[(&str, &[&str])]) -> Result<()> {
        let client = self.pool.get().await?;
        client.batch_execute("BEGIN").await?;
        for (name, params) in steps {
            self.on(&client, name, params).await?;
        }
        Ok(client.batch_execute("COMMIT").await?)
    }

    /// Baseline A's every change: a select, then an update guarded by the version read.
    async fn rewrite(
        &self,
        id: &str,
        owner: &str,
        [status, result, questions]: [&str; 3],
    ) -> Result<()> {
        let read = self.run("select", &[id, owner]).await?.pop().context("no task")?;
        ensure!(
            self.run("update", &[id, read.get(3), status, result, questions]).await?.len() == 1
        );
        Ok(())
    }

    async fn create(&self, owner: &str) -> Result<String> {
        let id = format!("{:032x}", fastrand::u128(..));
        self.run("create", &[&id, owner][..if self.design == Design::A { 2 } else { 1 }]).await?;
        Ok(id)
    }

    /// The status and the result.
    async fn get(&self, id: &str, owner: &str) -> Result<(String, Option<String>)> {
        let client = self.pool.get().await?;
        let params = &[id, owner][..if self.design == Design::A { 2 } else { 1 }];
        let row = self.on(&client, "select", params).await?.pop().context("no task")?;
        if self.design == Design::B {
            self.on(&client, "questions", &[id]).await?;
        }
        Ok((row.get(0), row.get(1)))
    }

    async fn complete_and_get(&self, id: &str, owner: &str) -> Result<()> {
        match self.design {
            Design::A => self.rewrite(id, owner, ["completed", &result(id), ""]).await?,
            Design::B => ensure!(self.run("complete", &[id, &result(id)]).await?.len() == 1),
        }
        ensure!(self.get(id, owner).await?.1.is_some_and(|result| result.contains(id)));
        Ok(())
    }

    async fn ask(&self, id: &str, owner: &str) -> Result<oneshot::Receiver<String>> {
        let (sender, answer) = oneshot::channel();
        self.waiters.lock().expect("no panic").insert(id.into(), sender);
        if self.design == Design::A {
            self.rewrite(id, owner, ["input_required", "", &format!(r#"{{"name":{QUESTION}}}"#)])
                .await?;
        } else {
            let put = ("put_question", &[id, "name", QUESTION][..]);
            self.transaction(&[put, ("set_status", &[id, "input_required"])]).await?;
        }
        Ok(answer)
    }

    async fn answer(&self, id: &str, owner: &str) -> Result<()> {
        if self.design == Design::A {
            self.rewrite(id, owner, ["working", "", ""]).await?;
            return self.run("notify", &[&self.channel, &format!("{id} {ANSWER}")]).await.map(drop);
        }
        self.transaction(&[
            ("lock", &[id]),
            ("put_answer", &[id, "name", ANSWER]),
            ("drop_question", &[id, "name"]),
            ("set_status", &[id, "working"]),
        ])
        .await?;
        self.run("notify", &[&self.channel, id]).await.map(drop)
    }

    /// A's notification carries the answer. After B's, every node selects it.
    async fn hear(self, payload: String) -> Result<()> {
        let (id, answer) = match payload.split_once(' ') {
            Some((id, answer)) => (id, answer.into()),
            None => {
                let row = self.run("answer", &[&payload, "name"]).await?.pop();
                (payload.as_str(), row.context("no answer")?.get(0))
            }
        };
        if let Some(waiter) = self.waiters.lock().expect("no panic").remove(id) {
            let _ = waiter.send(answer);
        }
        Ok(())
    }
}

pub fn plain(options: &Options) -> Result<Lifecycle> {
    Ok(Lifecycle::new(Node::new(options)?, |node: Arc<Node>, caller| async move {
        let owner = owner(caller);
        let id = node.create(&owner).await?;
        ensure!(node.get(&id, &owner).await?.0 == "working");
        node.complete_and_get(&id, &owner).await
    }))
}

pub async fn question(options: &Options<'_>) -> Result<Lifecycle> {
    let first = Node::new(options)?;
    let second = Node { channel: first.channel.clone(), ..Node::new(options)? };
    let mut nodes = Vec::new();
    for node in [first, second] {
        let hearer = node.clone();
        let heard = move |payload: &str| drop(tokio::spawn(hearer.clone().hear(payload.into())));
        nodes.push((listen(options.url, &node.channel, heard).await?, node));
    }
    Ok(Lifecycle::new(nodes, |nodes: Arc<Vec<(Client, Node)>>, caller| async move {
        let (here, there, owner) =
            (&nodes[caller % 2].1, &nodes[(caller + 1) % 2].1, owner(caller));
        let id = here.create(&owner).await?;
        let answer = here.ask(&id, &owner).await?;
        ensure!(here.get(&id, &owner).await?.0 == "input_required");
        there.answer(&id, &owner).await?;
        ensure!(answer.await?.contains("Ada"));
        here.complete_and_get(&id, &owner).await
    }))
}
