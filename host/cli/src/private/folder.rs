//! The private Postgres's folder, and the account that works in it.
//!
//! ```text
//! DATA_DIR/postgres/     entered by this user alone
//!   *.lock, log
//!   server/              the server account's: its socket, and the cluster in data/
//! ```

use std::fs::{DirBuilder, File, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::process::geteuid;

/// The name that Postgres gives its socket.
pub const SOCKET: &str = ".s.PGSQL.5432";

/// The longest socket path that every Unix allows.
const MAX_SOCKET_PATH: usize = 103;

pub struct Folder {
    root: PathBuf,
    server: File,
    /// Postgres refuses to run as root, so root runs it as another user and group.
    account: Option<(u32, u32)>,
}

pub fn cluster_in(data_dir: &Path) -> PathBuf {
    data_dir.join("postgres/server/data")
}

impl Folder {
    pub fn open(data_dir: &Path) -> Result<Self> {
        let root = std::path::absolute(data_dir)?.join("postgres");
        let server = root.join("server");
        DirBuilder::new().recursive(true).mode(0o700).create(&server)?;
        let owner = root.metadata()?.uid();
        ensure!(owner == geteuid().as_raw(), "it belongs to another user (uid {owner})");
        std::fs::set_permissions(&root, Permissions::from_mode(0o700))?;

        let server = File::open(server)?;
        let mut account = None;
        if geteuid().is_root() {
            if server.metadata()?.uid() == 0 {
                let (user, group) = ids("postgres").or_else(|_| ids("nobody"))?;
                std::os::unix::fs::fchown(&server, Some(user), Some(group))?;
            }
            account = Some((server.metadata()?.uid(), server.metadata()?.gid()));
        }
        Ok(Self { root, server, account })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn file(&self, name: &str) -> std::io::Result<File> {
        File::options().create(true).append(true).open(self.path(name))
    }

    /// The socket's folder, by a path that is short enough to connect to.
    pub fn socket_folder(&self) -> Result<PathBuf> {
        let plain = self.path("server");
        if plain.join(SOCKET).as_os_str().len() <= MAX_SOCKET_PATH
            && plain.to_str().is_some_and(|text| !text.contains(','))
        {
            return Ok(plain);
        }
        ensure!(cfg!(target_os = "linux"), "the path does not suit a socket: choose a shorter one");
        Ok(format!("/proc/self/fd/{}", self.server.as_raw_fd()).into())
    }

    /// A command that runs as the server's account, and `server/` as that command reaches it.
    pub fn command(&self, program: &Path) -> Result<(Command, Reach)> {
        let mut command = Command::new(program);
        // Its own group keeps a Ctrl-C from stopping it before the last writes are made.
        command.env_clear().env("LC_ALL", "C").current_dir("/").process_group(0);
        command.envs(std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"));
        if let Some((user, group)) = self.account {
            command.uid(user).gid(group);
        }
        if !cfg!(target_os = "linux") {
            return Ok((command, Reach { path: self.path("server"), _open: None }));
        }
        // The account cannot pass through the folders above, but it can follow a descriptor that
        // it inherits. Unlike `try_clone`, `dup` leaves the copy open across `exec`.
        let inherited = rustix::io::dup(&self.server)?;
        let path = format!("/proc/self/fd/{}/.", inherited.as_raw_fd()).into();
        Ok((command, Reach { path, _open: Some(inherited) }))
    }
}

/// A path that is good for commands spawned while this is kept.
pub struct Reach {
    pub path: PathBuf,
    _open: Option<std::os::fd::OwnedFd>,
}

fn ids(account: &str) -> Result<(u32, u32)> {
    let id = |flag| -> Result<u32> {
        let output = Command::new("id").args([flag, account]).output()?;
        Ok(str::from_utf8(&output.stdout)?.trim().parse()?)
    };
    id("-u")
        .and_then(|user| Ok((user, id("-g")?)))
        .context("Postgres cannot run as root, and there is no account `postgres` or `nobody`")
}
