//! One instance of an app, and typed calls to its exports.

use std::sync::Arc;
use std::time::Instant;

use wasmtime::component::{
    ComponentExportIndex, ComponentNamedList, Instance, Lift, Lower, TypedFunc,
};
use wasmtime::{Store, UpdateDeadline};

use crate::app_state::AppState;
use crate::bindings::{declarations, replies};
use crate::call::CallContext;
use crate::compile::{ExportIndexes, LinkedComponent};
use crate::instance_state::InstanceState;
use crate::limits::InstanceCharge;

/// The outer error is a trap; the inner result is what the export returned.
type ExportResult<T> = wasmtime::Result<Result<T, replies::Failure>>;
type CallToolFunction =
    TypedFunc<(String, String), (Result<replies::ToolResult, replies::Failure>,)>;

pub(crate) struct AppInstance {
    store: Store<InstanceState>,
    instance: Instance,
    exports: ExportIndexes,
    /// Type-checking a function takes as long as calling it, so the most used one is cached.
    call_tool_function: Option<CallToolFunction>,
    /// Declared after `store`, so that the slot is released only after wasmtime has freed it.
    pub(crate) charge: Arc<InstanceCharge>,
}

impl AppInstance {
    /// Instantiates `component`. This runs its initialization code, which is untrusted and has the
    /// same limits as a call. Like a call, it must run in [`InstanceCharge::meter_guest`].
    pub(crate) async fn new(
        app: Arc<AppState>,
        component: &LinkedComponent,
        charge: Arc<InstanceCharge>,
        deadline: Instant,
    ) -> wasmtime::Result<Self> {
        let max_reply_bytes = app.setup.limits.reply;
        let state = InstanceState::new(app, charge.clone(), deadline);
        let mut store = Store::new(component.instance_pre.engine(), state);
        store.limiter(|state| &mut state.memory_limiter);
        // Bounds the bytes that are copied out of the guest for one host call or one reply.
        store.set_hostcall_fuel(max_reply_bytes);
        // At each epoch tick, the guest either times out or yields to the scheduler.
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|store| {
            store.data().check_deadline()?;
            Ok(UpdateDeadline::Yield(1))
        });
        let instance = component.instance_pre.instantiate_async(&mut store).await?;
        Ok(Self {
            store,
            instance,
            exports: component.exports,
            call_tool_function: None,
            charge,
        })
    }

    pub(crate) fn begin_call(&mut self, context: CallContext, deadline: Instant) {
        self.store.set_epoch_deadline(1);
        self.store.data_mut().begin_call(context, deadline);
    }

    /// Removes the call's context. Returns whether the instance may serve another call.
    pub(crate) fn end_call(&mut self) -> bool {
        let state = self.store.data_mut();
        state.end_call();
        state.is_reusable() && self.charge.is_covered()
    }

    pub(crate) fn has_read_state(&self) -> bool {
        self.store.data().has_read_state
    }

    pub(crate) async fn call_describe(&mut self) -> wasmtime::Result<declarations::Manifest> {
        self.call_export(self.exports.describe, ()).await
    }

    pub(crate) async fn call_tool(
        &mut self,
        name: String,
        arguments: String,
    ) -> ExportResult<replies::ToolResult> {
        let function = match self.call_tool_function {
            Some(function) => function,
            None => {
                let export = self.exports.call_tool;
                let function = self.instance.get_typed_func(&mut self.store, export)?;
                *self.call_tool_function.insert(function)
            }
        };
        let (reply,) = function
            .call_async(&mut self.store, (name, arguments))
            .await?;
        Ok(reply)
    }

    pub(crate) async fn read_resource(
        &mut self,
        uri: String,
        variables: Vec<(String, String)>,
    ) -> ExportResult<Vec<replies::Contents>> {
        let export = self.exports.read_resource;
        self.call_export(export, (uri, variables)).await
    }

    pub(crate) async fn get_prompt(
        &mut self,
        name: String,
        arguments: Vec<(String, String)>,
    ) -> ExportResult<Vec<replies::Message>> {
        match self.exports.get_prompt {
            Some(export) => self.call_export(export, (name, arguments)).await,
            None => Ok(Err(replies::Failure::NotFound)),
        }
    }

    pub(crate) async fn complete_argument(
        &mut self,
        params: String,
    ) -> wasmtime::Result<Vec<String>> {
        match self.exports.complete {
            Some(export) => self.call_export(export, (params,)).await,
            None => Ok(Vec::new()),
        }
    }

    async fn call_export<P, R>(
        &mut self,
        export: ComponentExportIndex,
        params: P,
    ) -> wasmtime::Result<R>
    where
        P: ComponentNamedList + Lower + Send + Sync,
        R: Lift + Send + Sync + 'static,
    {
        let function = self
            .instance
            .get_typed_func::<P, (R,)>(&mut self.store, export)?;
        let (reply,) = function.call_async(&mut self.store, params).await?;
        Ok(reply)
    }
}
