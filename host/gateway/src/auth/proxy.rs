//! Owners named by a trusted proxy.

use std::net::IpAddr;
use std::sync::Arc;

use http::{HeaderMap, HeaderName, StatusCode};
use ipnet::IpNet;

use super::access::LOCAL_OWNER;
use super::refusal::{Refusal, refuse, single};

pub(super) struct Proxy {
    pub name: HeaderName,
    pub proxies: Vec<IpNet>,
}

impl Proxy {
    pub fn owner(&self, headers: &HeaderMap, peer: IpAddr) -> Result<Arc<str>, Refusal> {
        if !is_within(peer, &self.proxies) {
            return Err(refuse(StatusCode::FORBIDDEN, &format!("{peer} is not a trusted proxy")));
        }
        match single(headers, &self.name)? {
            None | Some("") => {
                let message = format!("the {} header must name the owner", self.name);
                Err(refuse(StatusCode::UNAUTHORIZED, &message))
            }
            Some(LOCAL_OWNER) => {
                Err(refuse(StatusCode::FORBIDDEN, &format!("the owner {LOCAL_OWNER} is reserved")))
            }
            Some(owner) => Ok(owner.into()),
        }
    }
}

/// Whether `peer` is in one of the networks. An empty list stands for loopback.
pub(super) fn is_within(peer: IpAddr, networks: &[IpNet]) -> bool {
    // A listener on `[::]` sees IPv4 peers as mapped addresses.
    let peer = peer.to_canonical();
    match networks {
        [] => peer.is_loopback(),
        networks => networks.iter().any(|network| network.contains(&peer)),
    }
}
