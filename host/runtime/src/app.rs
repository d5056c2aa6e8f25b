//! The path of a call: acquire the concurrency permits, get a warm or a new instance, run the guest
//! through the scheduler, and return the instance to its pool.

use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use wasmpane_model::reply::{GuestFailure, PromptMessage, ResourceContents, ToolResult};
use wasmpane_model::{Caller, Digest, ResourceOwner};

use crate::call::{CallContext, CallResult};
use crate::convert::convert_list;
use crate::describe::{self, DescribedApp};
use crate::error::CallError;
use crate::instance::AppInstance;
use crate::limits::{FairPermit, InstanceCharge};
use crate::logging::SecretMasker;
use crate::options::InstanceMode;
use crate::pool::{InstancePool, InstanceSource};
use crate::setup::{AppPermissions, AppSetup};
use crate::shared::{AppResources, SandboxResources};

/// One version of an app, ready to be called.
///
/// Dropping the future of a call stops the guest and drops its instance.
pub struct SandboxedApp {
    sandbox: Arc<SandboxResources>,
    resources: AppResources,
    described: DescribedApp,
    pool: Arc<InstancePool>,
}

impl SandboxedApp {
    pub(crate) fn new(
        sandbox: Arc<SandboxResources>,
        setup: AppSetup,
        described: DescribedApp,
        permissions: &AppPermissions,
    ) -> Self {
        let tenant = ResourceOwner::for_tenant(&setup.id.tenant);
        Self {
            pool: Arc::new(InstancePool::new(tenant, setup.limits.idle)),
            resources: sandbox.create_app_resources(setup, permissions),
            sandbox,
            described,
        }
    }

    /// Calls the tool `name`. `arguments` is a JSON object.
    pub async fn call_tool(
        &self,
        context: CallContext,
        name: &str,
        arguments: &str,
    ) -> CallResult<ToolResult> {
        let tool_name = name.to_owned();
        let arguments = arguments.to_owned();
        let invoke = async |mut instance: AppInstance| {
            Ok((instance.call_tool(tool_name, arguments).await?, instance))
        };
        let result = self.run_call(context, invoke).await;
        let reply = result.map_err(|error| self.report_error(name, &error))?;
        Ok(reply.map(ToolResult::from).map_err(GuestFailure::from))
    }

    /// Reads a resource or a generated view. `variables` are those of the matched URI template.
    pub async fn read_resource(
        &self,
        context: CallContext,
        uri: &str,
        variables: &[(String, String)],
    ) -> CallResult<Vec<ResourceContents>> {
        let uri = uri.to_owned();
        let variables = variables.to_vec();
        let invoke = async |mut instance: AppInstance| {
            Ok((instance.read_resource(uri, variables).await?, instance))
        };
        let result = self.run_call(context, invoke).await;
        // Like arguments, a URI can contain user data, so it is not logged.
        let reply = result.map_err(|error| self.report_error("resources/read", &error))?;
        Ok(reply.map(convert_list).map_err(GuestFailure::from))
    }

    /// Returns the messages of the prompt `name` for `arguments`.
    pub async fn get_prompt(
        &self,
        context: CallContext,
        name: &str,
        arguments: &[(String, String)],
    ) -> CallResult<Vec<PromptMessage>> {
        let prompt_name = name.to_owned();
        let arguments = arguments.to_vec();
        let invoke = async |mut instance: AppInstance| {
            Ok((instance.get_prompt(prompt_name, arguments).await?, instance))
        };
        let result = self.run_call(context, invoke).await;
        let reply = result.map_err(|error| self.report_error(name, &error))?;
        Ok(reply.map(convert_list).map_err(GuestFailure::from))
    }

    /// Returns completion values. `params` is the JSON `params` of `completion/complete`.
    pub async fn complete_argument(
        &self,
        context: CallContext,
        params: &str,
    ) -> CallResult<Vec<String>> {
        let params = params.to_owned();
        let invoke = async |mut instance: AppInstance| {
            Ok((instance.complete_argument(params).await?, instance))
        };
        let result = self.run_call(context, invoke).await;
        let values = result.map_err(|error| self.report_error("completion/complete", &error))?;
        Ok(Ok(values))
    }

    /// Returns the HTML of the static view that the manifest identifies by `digest`.
    ///
    /// # Errors
    ///
    /// Fails if the HTML is missing from the cache and the app no longer produces it.
    pub async fn read_view_html(&self, digest: &Digest) -> anyhow::Result<String> {
        describe::read_view_html(&self.sandbox, self.setup(), &self.described, digest).await
    }

    /// Runs CPU-intensive `work` for the app on a blocking thread. It waits for the app's share
    /// of those threads, and its CPU time is billed to the app.
    pub async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        self.resources.scheduler.run_blocking(work).await
    }

    /// Returns the masker of the app's secrets.
    #[inline]
    pub fn secret_masker(&self) -> &Arc<SecretMasker> {
        self.resources.state.logger.secret_masker()
    }

    fn setup(&self) -> &AppSetup {
        &self.resources.state.setup
    }

    /// Runs `invoke` on an instance. `invoke` owns the instance and returns it only on success, so
    /// an instance that trapped or was cancelled is never reused.
    async fn run_call<T, F>(
        &self,
        context: CallContext,
        invoke: impl FnOnce(AppInstance) -> F + Send + 'static,
    ) -> wasmtime::Result<T>
    where
        T: Send + 'static,
        F: Future<Output = wasmtime::Result<(T, AppInstance)>> + Send,
    {
        let scheduler = &self.resources.scheduler;
        let owner = scheduler.app.with_caller(&context.caller);
        let _permits = self.acquire_permits(owner).await?;

        let mut start_time = Instant::now();
        let source = match self.pool.take_instance(&context.caller, start_time) {
            Some(source) => source,
            None => {
                // Boxed, so that the future of a call to a loaded app stays small.
                let source = Box::pin(self.load_component()).await?;
                // Loading is the host's work, so it does not count against the app's time limit.
                start_time = Instant::now();
                source
            }
        };
        let deadline = start_time + self.setup().limits.time;
        let reusing_caller = self.get_reusing_caller(&context.caller);

        let call_guest = move |mut instance: AppInstance| {
            instance.begin_call(context, deadline);
            invoke(instance)
        };
        let charge = match &source {
            InstanceSource::Warm(instance) => instance.charge.clone(),
            InstanceSource::Fresh(component) => {
                let budget = &self.sandbox.memory_budget;
                InstanceCharge::new(budget, owner, component.initial_memory_bytes)?
            }
        };
        // Two types of future, so that a warm call does not allocate space for the instantiation.
        let guest_future = match source {
            InstanceSource::Warm(instance) => charge.meter_guest(move || call_guest(instance)),
            InstanceSource::Fresh(component) => {
                let app_state = self.resources.state.clone();
                let instance_charge = charge.clone();
                charge.meter_guest(move || async move {
                    let instance =
                        AppInstance::new(app_state, &component, instance_charge, deadline).await?;
                    call_guest(instance).await
                })
            }
        };
        scheduler.usage_recorder.record_call();
        let call = pin!(scheduler.run_guest(guest_future, owner, deadline));
        let (reply, mut instance) = charge.run_revocable(call).await?;

        let is_reusable = instance.end_call();
        if is_reusable && let Some(caller) = reusing_caller {
            self.pool.return_instance(caller, instance);
        }
        Ok(reply)
    }

    /// Acquires a permit of the app, of the tenant and of the server. The narrowest scope is first,
    /// so that one app's waiting calls do not fill the queues that it shares with others. All calls
    /// use the same order, so they cannot deadlock.
    async fn acquire_permits(&self, owner: ResourceOwner) -> Result<[FairPermit; 3], CallError> {
        // One deadline covers all three waits. A call that does not wait does not read the clock.
        let deadline = LazyLock::new(|| Instant::now() + self.setup().limits.time);
        let app_limiter = &self.resources.app_limiters.concurrency_limiter;
        let tenant_limiter = &self.resources.tenant_limiters.concurrency_limiter;
        let server_limiter = &self.sandbox.concurrency_limiter;
        let app_permit = app_limiter.acquire_permit(owner, || *deadline).await?;
        let tenant_permit = tenant_limiter.acquire_permit(owner, || *deadline).await?;
        let server_permit = server_limiter.acquire_permit(owner, || *deadline).await?;
        // An array drops its elements in order, so the widest permit is released first.
        Ok([server_permit, tenant_permit, app_permit])
    }

    /// Loads the app's code and activates its pool.
    async fn load_component(&self) -> Result<InstanceSource, CallError> {
        let setup = self.setup();
        let cache = &self.sandbox.component_cache;
        match cache.load_component(&self.described.component, setup).await {
            Ok(component) => {
                let registry = &self.sandbox.pool_registry;
                registry.activate_pool(&self.pool, &component, Instant::now());
                Ok(InstanceSource::Fresh(component))
            }
            Err(error) => {
                tracing::error!(
                    app = %setup.id.name,
                    tenant = %setup.id.tenant,
                    "the code is missing from the cache and cannot be compiled again: {error:#}"
                );
                let message = "the app's code cannot be loaded; the host's log has the cause";
                Err(CallError::Terminated(message.into()))
            }
        }
    }

    /// Returns the caller for whom the instance is kept after the call, if any. Anonymous callers
    /// cannot be told apart, so they never reuse an instance.
    fn get_reusing_caller(&self, caller: &Caller) -> Option<Caller> {
        let is_warm_mode = self.sandbox.options.instance_mode == InstanceMode::Warm;
        (is_warm_mode && *caller != Caller::Anonymous).then(|| caller.clone())
    }

    /// Logs `error`, with `operation` as its `tool` field, and converts it for the caller.
    fn report_error(&self, operation: &str, error: &wasmtime::Error) -> CallError {
        let logger = &self.resources.state.logger;
        logger.report_call_error(operation, error, &self.setup().limits)
    }
}
