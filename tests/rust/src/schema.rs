//! The test database.

use std::time::Duration;

use futures_util::FutureExt;

pub fn url() -> String {
    std::env::var("TEST_DATABASE_URL").expect("TEST_DATABASE_URL names a database")
}

/// Runs a test in a schema of its own.
pub async fn in_schema(test: impl AsyncFnOnce(&str)) {
    let schema = format!("rmcp_{:x}", fastrand::u64(..));
    let test = tokio::time::timeout(Duration::from_secs(120), test(&schema));
    let outcome = std::panic::AssertUnwindSafe(test).catch_unwind().await;
    let (client, connection) =
        tokio_postgres::connect(&url(), tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    client.batch_execute(&format!("DROP SCHEMA IF EXISTS {schema} CASCADE")).await.unwrap();
    outcome
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        .expect("the test ends in time");
}
