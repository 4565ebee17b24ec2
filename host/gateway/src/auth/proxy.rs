//! Owners named by a trusted proxy.

use std::net::IpAddr;
use std::sync::Arc;

use http::{HeaderMap, HeaderName, StatusCode};
use ipnet::IpNet;

use super::{LOCAL_OWNER, Refusal, is_within, refuse, single};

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
