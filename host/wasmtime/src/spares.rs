//! Instances for the component's plain functions, which run on their caller's thread.

use std::sync::{Mutex, PoisonError};

use crate::Result;
use crate::bindings::Toolkit;
use crate::bounds::Bounds;
use crate::instance::{Imports, Instance};

/// For the functions that keep no state.
pub(crate) static STATELESS: Spares = Spares::new(None);

/// The arguments of `handles.configure`.
#[derive(Clone, Default)]
pub(crate) struct HandleOptions {
    pub secrets: Vec<Vec<u8>>,
    pub max_bytes: Option<u32>,
}

/// Idle instances. There are never more than the most threads that have called at once.
pub(crate) struct Spares {
    #[expect(clippy::vec_box, reason = "an instance is large, and moves on every call")]
    idle: Mutex<Vec<Box<Instance>>>,
    options: Option<HandleOptions>,
}

impl Spares {
    pub const fn new(options: Option<HandleOptions>) -> Self {
        Self { idle: Mutex::new(Vec::new()), options }
    }

    /// Calls an idle instance or a new one. One that traps is not put back.
    pub fn call<T>(
        &self,
        export: impl FnOnce(&Toolkit, &mut wasmtime::Store<Imports>) -> wasmtime::Result<T>,
    ) -> Result<T> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let mut instance = spare.map_or_else(|| self.instantiate(), Ok)?;
        let value = instance.call(export)?;
        idle().push(instance);
        Ok(value)
    }

    fn instantiate(&self) -> Result<Box<Instance>> {
        let mut instance = Box::new(Instance::new(Bounds::default())?);
        if let Some(HandleOptions { secrets, max_bytes }) = &self.options {
            instance.call(|c, s| {
                c.mcp_durable_toolkit_handles().call_configure(s, secrets, *max_bytes)
            })??;
        }
        Ok(instance)
    }
}
