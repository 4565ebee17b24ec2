//! Stops the private Postgres when its last user is killed, and so cannot do that itself.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// Input that ends with no line means that the process died. The pause lets it release its locks.
const SCRIPT: &str = r#"read _ || { sleep 1; exec "$0" stop-unused-postgres --data-dir "$1"; }"#;

/// A shell that waits for this process to end. Dropping this dismisses it.
pub struct Warden(Child);

impl Warden {
    pub fn start(data_dir: &Path) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", SCRIPT])
            .arg(std::env::current_exe()?)
            .arg(std::path::absolute(data_dir)?);
        // In a group of its own, it survives a kill of this process's group.
        shell.env_clear().env("PATH", "/usr/bin:/bin").current_dir("/").process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        if let Some(mut input) = self.0.stdin.take() {
            _ = input.write_all(b"\n");
        }
        _ = self.0.wait();
    }
}
