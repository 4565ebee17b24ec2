//! Binds the core to the worlds of `wit/`.

#[cfg(feature = "direct")]
mod blocking;
#[cfg(feature = "direct")]
mod direct;
mod plain;
#[cfg(not(feature = "direct"))]
mod toolkit;
mod wasi;

#[cfg(feature = "direct")]
use direct::Direct as World;
#[cfg(not(feature = "direct"))]
use toolkit::Toolkit as World;
