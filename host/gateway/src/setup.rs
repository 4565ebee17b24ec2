//! Who may read a gateway's tasks, and where they may run.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use sha2::{Digest, Sha256};

use crate::options::{Options, Upstream};

/// Variables that describe a login, a terminal or one launch of a client, and not the server's
/// set-up. A name that ends in `*` is a prefix. Any other variable might choose what a tool acts on.
const INCIDENTAL: &str = "\
    _ SHLVL PWD OLDPWD COLUMNS LINES TMPDIR RUST_LOG RUST_BACKTRACE TRACEPARENT TRACESTATE \
    TERM TERM_* COLORTERM COLORFGBG LS_COLORS TMUX TMUX_PANE STY WINDOW WINDOWID GPG_TTY \
    ITERM_* KITTY_* WEZTERM_* ALACRITTY_* KONSOLE_* GNOME_TERMINAL_* GHOSTTY_* ZELLIJ* WT_SESSION \
    SSH_AUTH_SOCK SSH_AGENT_PID SSH_CLIENT SSH_CONNECTION SSH_TTY WSL_INTEROP \
    DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS SESSION_MANAGER SWAYSOCK I3SOCK \
    HYPRLAND_INSTANCE_SIGNATURE XDG_SESSION_* XDG_VTNR XDG_ACTIVATION_TOKEN DESKTOP_STARTUP_ID \
    GIO_LAUNCHED_* INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID MANAGERPID MEMORY_PRESSURE_* \
    XPC_* __CF* SECURITYSESSIONID LaunchInstanceID \
    VSCODE_* ELECTRON_* CHROME_CRASHPAD_PIPE_NAME CURSOR_TRACE_ID CLAUDE_CODE_SSE_PORT \
    CLAUDE_CODE_SESSION_ID FNM_MULTISHELL_PATH STARSHIP_SESSION_KEY ATUIN_* __MISE_* DIRENV_*";

/// Names the gateways through which an owner reaches the same tasks and handles: those of one server
/// and one audience. It does not depend on how the server is started, so it outlasts an upgrade.
pub fn realm(server: &str, options: &Options) -> String {
    match (&options.service, &options.audience) {
        (Some(service), None) => service.clone(),
        (service, audience) => {
            let name = service.as_deref().unwrap_or(server);
            labelled(name, '@', digest([name, audience.as_deref().unwrap_or_default()]))
        }
    }
}

/// Names the nodes that may run each other's tasks: those of one realm with the same set-up.
pub fn service(server: &str, options: &Options) -> String {
    if let Some(service) = &options.service {
        return service.clone();
    }
    let setup = match &options.upstream {
        Upstream::Command { program, args } => {
            let inherited = options.environment_is_setup.then(|| options.inherited_env());
            let mut env = lasting(inherited.unwrap_or_default());
            env.extend(options.upstream_env.clone());
            let folder = std::env::current_dir().unwrap_or_default().into_os_string();
            let command = digest([&folder, program].into_iter().chain(args));
            digest_parts([command, digest(env.iter().flat_map(|(name, value)| [name, value]))])
        }
        Upstream::Http { url, headers } => {
            let mut headers: Vec<_> =
                headers.iter().map(|(name, value)| [name.as_ref(), value.as_bytes()]).collect();
            headers.sort_by_key(|[name, _]| *name);
            digest_parts([url.as_str().as_bytes()].into_iter().chain(headers.into_iter().flatten()))
        }
        Upstream::InProcess(_) => digest([""]),
    };
    labelled(server, '-', digest_parts([setup, digest([realm(server, options)])]))
}

/// The service that release 0.1.0 gave these options. Its tasks and handles are still this gateway's.
pub fn former_service(server: &str, options: &Options) -> String {
    let words = match &options.upstream {
        Upstream::Command { program, args } => {
            [program].into_iter().chain(args).map(|word| word.as_encoded_bytes()).collect()
        }
        Upstream::Http { url, .. } => vec![url.as_str().as_bytes()],
        Upstream::InProcess(_) => Vec::new(),
    };
    let default = || labelled(server, '-', Sha256::digest(words.join(&0)).into());
    options.service.clone().unwrap_or_else(default)
}

/// The part of an inherited environment that is the same each time one client starts one entry.
fn lasting(mut env: BTreeMap<OsString, OsString>) -> BTreeMap<OsString, OsString> {
    env.retain(|name, _| {
        let name = name.to_string_lossy();
        !INCIDENTAL.split(' ').any(|it| match it.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == it,
        })
    });
    if let Some(path) = env.get_mut(OsStr::new("PATH")) {
        // Version managers add a link with a new name for each shell, and nested shells repeat entries.
        let mut folders = Vec::new();
        for folder in std::env::split_paths(path).filter_map(|it| it.canonicalize().ok()) {
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        *path = std::env::join_paths(folders).unwrap_or_else(|_| path.clone());
    }
    env
}

fn digest(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> [u8; 32] {
    digest_parts(words.into_iter().map(|word| word.as_ref().as_encoded_bytes().to_vec()))
}

/// Each part goes in with its length, so that no two lists give the same input.
fn digest_parts(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> [u8; 32] {
    let mut digest = Sha256::new();
    for part in parts {
        digest.update((part.as_ref().len() as u64).to_be_bytes());
        digest.update(part);
    }
    digest.finalize().into()
}

/// A name that an operator can recognise, and twelve digits that tell it from others.
fn labelled(name: &str, separator: char, digest: [u8; 32]) -> String {
    let digits: String = digest[..6].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{}{separator}{digits}", shortened(name))
}

/// What a label keeps of a server's name.
pub fn shortened(name: &str) -> String {
    name.chars().filter(char::is_ascii_graphic).take(48).collect()
}

/// The server's name in a service of the default form, `NAME-<12 hex digits>`.
pub fn server_of(service: &str) -> Option<&str> {
    let (name, digits) = service.rsplit_once('-')?;
    let is_hex = digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    (digits.len() == 12 && is_hex).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(args: &[&str]) -> Options {
        let args = args.iter().map(Into::into).collect();
        Options::new(Upstream::Command { program: "server".into(), args })
    }

    fn http(url: &str, token: &'static str) -> Options {
        let header = (http::header::AUTHORIZATION, http::HeaderValue::from_static(token));
        Options::new(Upstream::Http {
            url: url.parse().unwrap(),
            headers: [header].into_iter().collect(),
        })
    }

    #[test]
    fn every_part_of_a_set_up_changes_the_service_and_none_the_realm() {
        let with_target = |target: &str| {
            let mut options = command(&[]);
            options.upstream_env.insert("TARGET".into(), target.into());
            options
        };
        let setups = [
            command(&[]),
            command(&["a", "b"]),
            command(&["ab"]),
            command(&["a", "b", ""]),
            with_target("staging"),
            with_target("production"),
            http("http://localhost/a", "one"),
            http("http://localhost/a", "two"),
            http("http://localhost/b", "one"),
        ];
        for (index, one) in setups.iter().enumerate() {
            for other in &setups[..index] {
                assert_ne!(service("name", one), service("name", other));
                assert_eq!(realm("name", one), realm("name", other));
            }
        }
    }

    #[test]
    fn names_that_look_alike_once_shortened_have_realms_of_their_own() {
        assert_ne!(realm("文件", &command(&[])), realm("数据", &command(&[])));
    }
}
