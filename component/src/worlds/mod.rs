//! Binds the core to the worlds of `wit/`.

mod toolkit;
