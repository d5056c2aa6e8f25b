//! The host's state for one instance, and the linker that gives each capability its part of it.

use std::sync::Arc;
use std::time::Instant;

use wasmpane_model::ResourceOwner;
use wasmtime::Engine;
use wasmtime::component::Linker;
use wasmtime_wasi::{WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtxView, WasiHttpView};

use crate::app_state::AppState;
use crate::call::CallContext;
use crate::capability::fetch::{self, FetchCapability};
use crate::capability::filesystem::{self, FilesystemCapability};
use crate::capability::host::{self, HostCapability};
use crate::capability::request::{self, ActiveCall, RequestCapability};
use crate::capability::storage::{self, StorageCapability};
use crate::capability::wasi::{self, WasiState};
use crate::capability::wasi_http::WasiHttpSender;
use crate::capability::{sockets, types, wasi_http};
use crate::error::CallError;
use crate::limits::{InstanceCharge, InstanceMemoryLimiter, MAX_WARM_HANDLES};
use crate::logging::AppLogger;

/// Returns a linker with everything that a guest can import.
pub(crate) fn create_linker(engine: &Engine) -> wasmtime::Result<Linker<InstanceState>> {
    let mut linker = Linker::new(engine);
    types::add_to_linker(&mut linker)?;
    request::add_to_linker(&mut linker, InstanceState::as_request_capability)?;
    host::add_to_linker(&mut linker, InstanceState::as_host_capability)?;
    storage::add_to_linker(&mut linker, InstanceState::as_storage_capability)?;
    fetch::add_to_linker(&mut linker, InstanceState::as_fetch_capability)?;
    wasi::add_to_linker(&mut linker)?;
    wasi_http::add_to_linker(&mut linker)?;
    // These override functions that `wasi` added.
    filesystem::add_to_linker(&mut linker, InstanceState::as_filesystem_capability)?;
    sockets::add_to_linker(&mut linker, InstanceState::get_logger)?;
    Ok(linker)
}

/// The data of an instance's wasmtime store.
pub(crate) struct InstanceState {
    app: Arc<AppState>,
    owner: ResourceOwner,
    /// `None` during instantiation, during `describe`, and between calls.
    active_call: Option<ActiveCall>,
    /// The deadline of the current call, or of the instantiation.
    deadline: Instant,
    /// Created at first use, because many short calls never use WASI.
    wasi: Option<Box<WasiState>>,
    /// Whether the guest has read a setting or its storage, on which its manifest may then depend.
    pub(crate) has_read_state: bool,
    pub(crate) memory_limiter: InstanceMemoryLimiter,
}

impl InstanceState {
    pub(crate) fn new(app: Arc<AppState>, charge: Arc<InstanceCharge>, deadline: Instant) -> Self {
        Self {
            owner: charge.owner(),
            memory_limiter: InstanceMemoryLimiter::new(charge, app.setup.limits.memory),
            app,
            active_call: None,
            deadline,
            wasi: None,
            has_read_state: false,
        }
    }

    pub(crate) fn begin_call(&mut self, context: CallContext, deadline: Instant) {
        self.active_call = Some(ActiveCall::new(context));
        self.deadline = deadline;
    }

    pub(crate) fn end_call(&mut self) {
        self.active_call = None;
        if let Some(wasi) = &self.wasi {
            wasi.flush_output();
        }
    }

    /// Whether the instance shows no sign of leaking handles or memory.
    pub(crate) fn is_reusable(&self) -> bool {
        let handle_count = self.wasi.as_ref().map_or(0, |wasi| wasi.count_handles());
        handle_count <= MAX_WARM_HANDLES && !self.memory_limiter.is_near_limit()
    }

    pub(crate) fn check_deadline(&self) -> Result<(), CallError> {
        if Instant::now() < self.deadline {
            Ok(())
        } else {
            Err(CallError::from_time_limit(self.app.setup.limits.time))
        }
    }

    fn get_logger(&self) -> &AppLogger {
        &self.app.logger
    }

    fn get_or_create_wasi(&mut self) -> &mut WasiState {
        let app = &self.app;
        self.wasi.get_or_insert_with(|| {
            Box::new(WasiState::new(
                &app.setup.limits,
                &app.directories,
                WasiHttpSender::new(
                    app.network.clone(),
                    app.connection_permits.clone(),
                    self.owner,
                ),
                &app.logger,
            ))
        })
    }

    fn as_filesystem_capability(&mut self) -> FilesystemCapability<'_> {
        self.get_or_create_wasi().as_filesystem_capability()
    }

    fn as_request_capability(&mut self) -> RequestCapability<'_> {
        RequestCapability {
            tenant: &self.app.setup.id.tenant,
            logger: &self.app.logger,
            active_call: self.active_call.as_mut(),
        }
    }

    fn as_host_capability(&mut self) -> HostCapability<'_> {
        HostCapability {
            settings: &self.app.setup.settings,
            logger: &self.app.logger,
            change_notifier: &self.app.change_notifier,
            active_call: self.active_call.as_mut(),
            has_read_state: &mut self.has_read_state,
        }
    }

    fn as_storage_capability(&mut self) -> StorageCapability<'_> {
        StorageCapability {
            store: self.app.key_value_store.as_ref(),
            setup: &self.app.setup,
            logger: &self.app.logger,
            caller: self.active_call.as_ref().map(|call| &call.context.caller),
            has_read_state: &mut self.has_read_state,
        }
    }

    fn as_fetch_capability(&mut self) -> FetchCapability<'_> {
        FetchCapability {
            network: &self.app.network,
            memory_limiter: &mut self.memory_limiter,
        }
    }
}

impl WasiView for InstanceState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.get_or_create_wasi().as_wasi_view()
    }
}

impl WasiHttpView for InstanceState {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        self.get_or_create_wasi().as_http_view()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_override_replaces_a_function_that_wasmtime_defines() -> wasmtime::Result<()> {
        create_linker(&Engine::default())?;
        Ok(())
    }
}
