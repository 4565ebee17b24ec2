//! Binds the core to the worlds of `wit/`.

mod plain;
mod toolkit;

use toolkit::Toolkit as World;
