//! A persistent Postgres for one user, shared by that user's processes.
//!
//! The first to need it starts it and the last to leave stops it. Three file locks decide, since
//! the kernel releases them however a process ends:
//!
//! - `users.lock` is shared by every process that uses the server.
//! - `change.lock` is held while one starts or stops it.
//! - `running.lock` is held by the server's own processes, which inherit it.

mod folder;
mod programs;
mod warden;

use std::convert::Infallible;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use directories::ProjectDirs;
use mcp_durable::postgres::Target;
use rustix::process::{Pid, Signal, kill_process};

use folder::{Folder, SOCKET};
use warden::Warden;

const POLL: Duration = Duration::from_millis(5);
/// Crash recovery can be slow.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const STOP_TIMEOUT: Duration = Duration::from_secs(30);

pub struct PrivatePostgres {
    data_dir: PathBuf,
    programs: Option<PathBuf>,
    folder: Folder,
    users: File,
    _warden: Option<Warden>,
}

fn user_folders() -> Result<ProjectDirs> {
    ProjectDirs::from("", "", "mcp-durable")
        .context("there is no home folder: give --database-url or --data-dir")
}

pub fn data_dir(chosen: Option<&Path>) -> Result<PathBuf> {
    match chosen {
        Some(folder) => Ok(folder.to_owned()),
        None => Ok(user_folders()?.data_local_dir().to_owned()),
    }
}

pub fn exists(data_dir: &Path) -> bool {
    folder::cluster_in(data_dir).exists()
}

/// Does what a user does as it leaves, on behalf of one that was killed.
pub fn stop_if_unused(data_dir: &Path) -> Result<()> {
    ensure!(data_dir.join("postgres").exists(), "there is no private Postgres");
    let folder = Folder::open(data_dir)?;
    let users = folder.file("users.lock")?;
    let data_dir = data_dir.to_owned();
    drop(PrivatePostgres { data_dir, programs: None, folder, users, _warden: None });
    Ok(())
}

impl PrivatePostgres {
    pub async fn start(data_dir: &Path, programs: Option<&Path>) -> Result<Self> {
        let folder = Folder::open(data_dir)?;
        let users = folder.file("users.lock")?;
        wait_for(|| users.try_lock_shared()).await?;
        let programs = programs.map(Path::to_owned);
        let _warden = Some(Warden::start(data_dir).context("cannot run /bin/sh")?);
        let postgres = Self { data_dir: data_dir.to_owned(), programs, folder, users, _warden };
        postgres.ensure_ready().await?;
        Ok(postgres)
    }

    pub fn path(&self) -> &Path {
        &self.data_dir
    }

    /// `PG*` variables are meant for other servers, so they play no part.
    pub fn target(&self) -> Result<Target> {
        Ok(Target::local(&self.folder.socket_folder()?, "postgres", "postgres"))
    }

    pub async fn supervise(&self) -> Infallible {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if self.is_running().is_ok_and(|running| !running) {
                tracing::warn!("the private Postgres has stopped; starting it again");
                if let Err(error) = self.ensure_ready().await {
                    tracing::error!("cannot start the private Postgres: {error:#}");
                }
            }
        }
    }

    async fn ensure_ready(&self) -> Result<()> {
        let change = self.folder.file("change.lock")?;
        wait_for(|| change.try_lock()).await?;
        let (mut launched, mut deadline) = (false, Instant::now() + START_TIMEOUT);
        loop {
            if !self.is_running()? {
                ensure!(!launched, "it stopped at once: {}", self.log_tail());
                self.launch().await?;
                (launched, deadline) = (true, Instant::now() + START_TIMEOUT);
            } else if self.is_ready().await? {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "it is still not ready: {}", self.log_tail());
            tokio::time::sleep(POLL).await;
        }
    }

    fn is_running(&self) -> io::Result<bool> {
        Ok(!taken(self.folder.file("running.lock")?.try_lock_shared())?)
    }

    /// The status in the file outlives a killed server, but its socket then takes no connection.
    async fn is_ready(&self) -> Result<bool> {
        let socket = self.folder.socket_folder()?.join(SOCKET);
        Ok(self.pid_file_line(7).is_some_and(|status| status == "ready")
            && tokio::net::UnixStream::connect(socket).await.is_ok())
    }

    fn pid_file_line(&self, index: usize) -> Option<String> {
        let text = fs::read_to_string(self.cluster().join("postmaster.pid")).ok()?;
        Some(text.lines().nth(index)?.trim().to_owned())
    }

    fn cluster(&self) -> PathBuf {
        folder::cluster_in(&self.data_dir)
    }

    async fn launch(&self) -> Result<()> {
        let major = match fs::read_to_string(self.cluster().join("PG_VERSION")) {
            Ok(text) => Some(text.trim().parse().context("PG_VERSION is damaged")?),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error.into()),
        };
        let programs = programs::find(self.programs.as_deref(), major).await?;
        let running = self.folder.file("running.lock")?;
        wait_for(|| running.try_lock()).await?;
        if major.is_none() {
            self.make_cluster(&programs, running.try_clone()?).await?;
        }

        // No server process is alive, yet Postgres would trust a process id that has been reused.
        let socket_lock = self.folder.path(&format!("server/{SOCKET}.lock"));
        for stale in [self.cluster().join("postmaster.pid"), socket_lock] {
            ignore_missing(fs::remove_file(stale))?;
        }
        let log = File::create(self.folder.path("log"))?;
        let (mut command, server) = self.folder.command(&programs.join("postgres"))?;
        command.arg("-D").arg(server.path.join("data")).arg("-k").arg(&server.path);
        command.args(["-h", "", "-c", "max_connections=400"]);
        // A failed statement's values are tasks' contents.
        command.args(["-c", "log_error_verbosity=terse", "-c", "log_checkpoints=off"]);
        command.stdin(running).stdout(log.try_clone()?).stderr(log);
        let spawned = tokio::process::Command::from(command).spawn();
        let mut child = spawned.with_context(|| cannot_run(&programs))?;
        tokio::spawn(async move { child.wait().await });
        Ok(())
    }

    /// Under another name until it is whole, so that a kill leaves nothing half made.
    async fn make_cluster(&self, programs: &Path, running: File) -> Result<()> {
        let draft = self.folder.path("server/draft");
        ignore_missing(fs::remove_dir_all(&draft))?;
        let (mut command, server) = self.folder.command(&programs.join("initdb"))?;
        command.arg("-D").arg(server.path.join("draft"));
        // The folder's permissions are the only way in: there is no TCP port.
        command.args(["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale"]);
        command.stdin(running).stdout(Stdio::null());
        let output = tokio::process::Command::from(command).output().await;
        let output = output.with_context(|| cannot_run(programs))?;
        if !output.status.success() {
            bail!("initdb failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        }
        fs::rename(draft, self.cluster())?;
        Ok(File::open(self.folder.path("server"))?.sync_all()?)
    }

    fn log_tail(&self) -> String {
        let log = fs::read(self.folder.path("log")).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(5)..].join("\n")
    }

    fn stop_if_last(&self) -> Result<()> {
        // Of several that leave together, the last to let go always gets the lock. Newcomers wait
        // on it until the server has gone.
        self.users.unlock()?;
        if !taken(self.users.try_lock())? {
            return Ok(());
        }
        let deadline = Instant::now() + STOP_TIMEOUT;
        let mut signalled = false;
        while self.is_running()? {
            ensure!(Instant::now() < deadline, "it is still running");
            if let Some(pid) = self.pid_file_line(0).and_then(|line| line.parse().ok())
                && pid > 0
                && !signalled
            {
                signalled =
                    Pid::from_raw(pid).is_some_and(|p| kill_process(p, Signal::INT).is_ok());
            }
            std::thread::sleep(POLL);
        }
        Ok(())
    }
}

impl Drop for PrivatePostgres {
    fn drop(&mut self) {
        if let Err(error) = self.stop_if_last() {
            super::terminal::note(&format!("cannot stop the private Postgres: {error:#}"));
        }
    }
}

fn cannot_run(programs: &Path) -> String {
    format!("the server's account cannot run the programs in {}", programs.display())
}

fn taken(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Polls rather than blocks, so that a signal can end the wait.
async fn wait_for(lock: impl Fn() -> Result<(), TryLockError>) -> io::Result<()> {
    while !taken(lock())? {
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

fn ignore_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
