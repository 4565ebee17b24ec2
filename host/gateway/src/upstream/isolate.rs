//! A process or session for each concurrent call.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use super::call::Request;
use super::handshake::{Connection, connect};
use super::link::Context;

/// How long a process waits for its owner's next call.
const IDLE: Duration = Duration::from_secs(60);

/// A process that counts towards the limit. It only ever serves one owner.
pub struct Isolated {
    pub connection: Arc<Connection>,
    owner: Option<Arc<str>>,
    place: OwnedSemaphorePermit,
}

pub struct Pool {
    places: Arc<Semaphore>,
    /// Oldest first.
    idle: Mutex<Vec<(Isolated, Instant)>>,
    returned: Notify,
}

impl Pool {
    pub fn new(size: usize) -> Self {
        let places = Arc::new(Semaphore::new(size.min(Semaphore::MAX_PERMITS)));
        Self { places, idle: Mutex::default(), returned: Notify::new() }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Isolated, Instant)>> {
        self.idle.lock().expect("nothing panics while it holds the idle processes")
    }

    /// At the limit a task waits its turn, and any other call is refused.
    pub async fn take(
        &self,
        context: &Arc<Context>,
        request: &Request,
    ) -> Result<Isolated, String> {
        let place = loop {
            {
                let mut idle = self.idle();
                idle.retain(|(it, _)| !it.connection.link.shared.ended.initialized());
                if let Some(index) = idle.iter().rposition(|(it, _)| it.owner == request.owner) {
                    return Ok(idle.remove(index).0);
                } else if let Ok(place) = self.places.clone().try_acquire_owned() {
                    break place;
                } else if !idle.is_empty() {
                    break idle.remove(0).0.place;
                }
            }
            if !request.patient {
                let limit = context.options.max_processes;
                return Err(format!("all {limit} upstream processes are busy (max-processes)"));
            }
            tokio::select! {
                Ok(place) = self.places.clone().acquire_owned() => break place,
                () = self.returned.notified() => {}
            }
        };
        let connection = connect(context, true).await?;
        Ok(Isolated { connection, owner: request.owner.clone(), place })
    }

    /// Takes back a process whose call has been answered.
    pub fn put(&self, isolated: Isolated) {
        self.idle().push((isolated, Instant::now()));
        self.returned.notify_one();
    }

    /// Stops processes that have been idle too long.
    pub async fn trim(&self) -> ! {
        loop {
            tokio::time::sleep(IDLE / 4).await;
            self.idle().retain(|(_, since)| since.elapsed() < IDLE);
        }
    }
}
