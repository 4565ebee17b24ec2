//! The driver's settings for each host.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, Host, TargetSessionAttrs};

use super::conninfo::Parameters;
use super::passfile;

pub(super) const DEFAULT_PORT: u16 = 5432;

/// Where builds of Postgres put their socket.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

pub(super) fn configure(parameters: &Parameters) -> Result<Vec<Config>, String> {
    let shared = shared(parameters)?;
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|it| parameters.list(it));
    let count = hosts.len().max(addresses.len()).max(1);
    if !hosts.is_empty() && !addresses.is_empty() && hosts.len() != addresses.len() {
        return Err("host and hostaddr must list equally many hosts".into());
    }
    if ports.len() > 1 && ports.len() != count {
        return Err("port must list one port, or one for each host".into());
    }

    let configure = |index: usize| {
        let mut config = shared.clone();
        let port = match ports.get(index).or(ports.first()).filter(|port| !port.is_empty()) {
            Some(port) => port.parse().map_err(|_| "port must be a number up to 65535")?,
            None => DEFAULT_PORT,
        };
        let address = addresses.get(index).filter(|address| !address.is_empty());
        if let Some(address) = address {
            let address: IpAddr = address.parse().map_err(|_| "hostaddr must be an IP address")?;
            config.hostaddr(address);
        }
        let named = hosts.get(index).filter(|host| !host.is_empty()).or(address);
        let host = named.copied().unwrap_or_else(|| default_host(port));
        config.host(host).port(port);

        let listed_as = if SOCKET_FOLDERS.contains(&host) { "localhost" } else { host };
        let (database, user) = (shared.get_dbname(), shared.get_user());
        let wanted = [listed_as, &port.to_string(), database.unwrap_or(""), user.unwrap_or("")];
        let given = parameters.get("password").map(str::to_owned);
        if let Some(password) = given.or_else(|| passfile::look_up(parameters, wanted)) {
            config.password(password);
        }
        Ok(config)
    };
    (0..count).map(configure).collect()
}

fn default_host(port: u16) -> &'static str {
    let has_socket = |folder: &&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
    SOCKET_FOLDERS.into_iter().find(has_socket).unwrap_or("localhost")
}

fn shared(parameters: &Parameters) -> Result<Config, String> {
    let mut config = Config::new();
    let user = parameters.get("user").map(str::to_owned).or_else(|| whoami::username().ok());
    let user = user.ok_or("user is not given, and this process's user has no name")?;
    config.dbname(parameters.get("dbname").unwrap_or(&user)).user(user);
    let name = parameters.get("application_name").or(parameters.get("fallback_application_name"));
    config.application_name(name.unwrap_or("mcp-durable"));
    if let Some(options) = parameters.get("options") {
        config.options(options);
    }

    // Tasks need the writer, so even `any` passes over a standby.
    let writer = ["any", "read-write", "primary"].map(|word| (word, ()));
    parameters.choice("target_session_attrs", &writer)?;
    config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    parameters.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    if let Some(binding) = parameters.choice("channel_binding", &bindings)? {
        config.channel_binding(binding);
    }

    // The driver's default of two hours outlasts every firewall's idle limit.
    let positive = |name| Ok::<_, String>(parameters.number::<u32>(name)?.filter(|it| *it > 0));
    let seconds = |seconds: u32| Duration::from_secs(seconds.into());
    config
        .keepalives(parameters.number::<u32>("keepalives")? != Some(0))
        .keepalives_idle(seconds(positive("keepalives_idle")?.unwrap_or(30)))
        .keepalives_interval(seconds(positive("keepalives_interval")?.unwrap_or(10)))
        .keepalives_retries(positive("keepalives_count")?.unwrap_or(3));
    if let Some(milliseconds) = positive("tcp_user_timeout")? {
        config.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
    }
    Ok(config)
}

pub(super) fn is_tcp(host: &Config) -> bool {
    matches!(host.get_hosts(), [Host::Tcp(_)])
}

pub(super) fn label(host: &Config) -> String {
    let port = host.get_ports()[0];
    match &host.get_hosts()[0] {
        Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
        Host::Tcp(name) => format!("{name}:{port}"),
        #[cfg(unix)]
        Host::Unix(folder) => format!("{}/.s.PGSQL.{port}", folder.display()),
    }
}

pub(super) fn is_local(host: &Config) -> bool {
    match (host.get_hostaddrs(), host.get_hosts()) {
        ([address], _) => address.is_loopback(),
        (_, [Host::Tcp(name)]) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        _ => true,
    }
}
