//! Operations that a running tool cannot do without.

use std::time::Duration;

use crate::Result;

const PAUSE: Duration = Duration::from_millis(250);

/// Repeats an operation for as long as the database is away. Drop the future to give up.
pub async fn persist<T, Operation>(mut operation: impl FnMut() -> Operation) -> Result<T>
where
    Operation: Future<Output = Result<T>>,
{
    loop {
        match operation().await {
            Err(error) if error.is_retryable() => tokio::time::sleep(PAUSE).await,
            outcome => return outcome,
        }
    }
}
