//! What a Rust worker sees, beyond the contract suite.

use std::time::Duration;

use futures_util::future::try_join_all;
use mcp_durable::{Builder, NewTask};
use mcp_durable_tests::schema::{in_schema, url};
use tokio_postgres::NoTls;

#[tokio::test]
async fn the_reply_that_ends_a_claim_comes_no_later_than_its_stop() {
    in_schema(async |schema| {
        let builder = Builder::url(&url()).unwrap();
        let store = builder.configure(|it| it.schema = Some(schema.into())).open().await.unwrap();
        for size in [1, 20] {
            let creates = (0..size).map(|_| store.create("ada", NewTask::new("echo", "{}")));
            let races =
                try_join_all(creates).await.unwrap().into_iter().map(|created| async move {
                    let worker = created.worker.unwrap();
                    tokio::select! {
                        biased;
                        stored = worker.complete("{}") => stored.unwrap(),
                        reason = worker.stopped() => panic!("{reason:?} came first, among {size}"),
                    }
                    worker.stopped().await;
                });
            try_join_all(races.map(tokio::spawn)).await.unwrap();
        }
        store.close().await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_node_keeps_its_lease_while_its_runtime_is_blocked_and_not_once_it_has_closed() {
    const LEASE: Duration = Duration::from_millis(1500);
    in_schema(async |schema| {
        let builder = Builder::url(&url()).unwrap().configure(|config| {
            config.schema = Some(schema.into());
            config.lease_ms = Some(LEASE.as_millis() as u64);
        });
        let store = builder.open().await.unwrap();
        let (client, connection) = tokio_postgres::connect(&url(), NoTls).await.unwrap();
        tokio::spawn(connection);
        let nodes = async |condition: &str| {
            let sql = format!("SELECT FROM {schema}.mcp_durable_tasks_nodes WHERE {condition}");
            client.execute(&sql, &[]).await.unwrap()
        };
        while nodes("seen_at > started_at").await == 0 {
            tokio::time::sleep(LEASE / 10).await;
        }

        std::thread::sleep(2 * LEASE);
        // A gap of half a lease would have started a new run of heartbeats.
        assert_eq!(nodes("since = started_at AND seen_at + lease > now()").await, 1);

        store.close().await.unwrap();
        tokio::time::sleep(LEASE).await;
        assert_eq!(nodes("true").await, 0);
    })
    .await;
}
