//! Gets an app's manifest and the HTML of its static views: from the cache, or else by calling
//! `describe` on a new instance that has no caller and no permissions.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, anyhow};
use tokio::task::{JoinHandle, spawn_blocking};
use wasmpane_model::manifest::raw::RawManifest;
use wasmpane_model::{AppLimits, Digest, Secret, SettingValue};

use crate::bindings::declarations;
use crate::compile::{ComponentCache, ComponentHandle, DiskCacheKey, LinkedComponent};
use crate::convert::{HtmlByDigest, convert_manifest};
use crate::instance::AppInstance;
use crate::limits::InstanceCharge;
use crate::setup::{AppPermissions, AppSetup};
use crate::shared::SandboxResources;

/// During `describe`, a plain setting of at least this length is masked in the log.
const MIN_POSSIBLE_SECRET_BYTES: usize = 8;

/// A component and its manifest.
#[derive(Clone)]
pub struct DescribedApp {
    /// The digest of the component.
    pub digest: Digest,
    /// The manifest, not yet validated.
    pub manifest: Arc<RawManifest>,
    /// Whether `describe` read a setting or storage, on which the manifest may then depend.
    pub has_read_state: bool,
    pub(crate) component: Arc<ComponentHandle>,
    /// The HTML of the static views, unless it is in the disk cache.
    uncached_html: Option<Arc<HtmlByDigest>>,
}

impl DescribedApp {
    /// Returns the size of the views' HTML that this value keeps in memory.
    pub fn count_uncached_html_bytes(&self) -> usize {
        match &self.uncached_html {
            Some(html_by_digest) => html_by_digest.values().map(String::len).sum(),
            None => 0,
        }
    }
}

/// The result of one call to `describe`.
struct DescribeOutput {
    manifest: declarations::Manifest,
    has_read_state: bool,
}

pub(crate) async fn describe_app(
    sandbox: &SandboxResources,
    setup: &AppSetup,
) -> anyhow::Result<DescribedApp> {
    let cache = sandbox.component_cache.clone();
    let source = setup.source.clone();
    let limits = setup.limits;
    let lookup = spawn_billed(sandbox, setup, move || {
        let component = cache.identify_component(&source, &limits)?;
        let cached = read_cached_manifest(&cache, &component, &limits);
        anyhow::Ok((component, cached))
    });
    let (component, cached) = lookup.await??;
    match cached {
        Some(described) => Ok(described),
        None => Box::pin(describe_uncached(sandbox, setup, component)).await,
    }
}

/// Runs `work` on a blocking thread, and bills its CPU time to the app of `setup`. An app can make
/// the host describe it at any time. The default tenant has no quota and is not billed, so that
/// each start does not write a usage record for each of its idle apps.
fn spawn_billed<T: Send + 'static>(
    sandbox: &SandboxResources,
    setup: &AppSetup,
    work: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    if setup.id.tenant.is_default_tenant() {
        return spawn_blocking(work);
    }
    let tenant_limiters = sandbox.get_tenant_limiters(&setup.id.tenant);
    let app = setup.id.name.clone();
    spawn_blocking(move || tenant_limiters.usage_meter.bill_cpu_time(&app, work))
}

/// Returns the HTML with `digest`. If its cache entry is missing, the app is described again.
pub(crate) async fn read_view_html(
    sandbox: &SandboxResources,
    setup: &AppSetup,
    described: &DescribedApp,
    digest: &Digest,
) -> anyhow::Result<String> {
    if let Some(html) = find_view_html(sandbox, described, digest).await? {
        return Ok(html);
    }
    let component = described.component.clone();
    let described = Box::pin(describe_uncached(sandbox, setup, component)).await?;
    find_view_html(sandbox, &described, digest).await?.context(
        "the view's HTML is missing from the cache, and the app now returns different HTML; \
         load the app again",
    )
}

/// Looks for the HTML with `digest` in memory, and then in the disk cache.
async fn find_view_html(
    sandbox: &SandboxResources,
    described: &DescribedApp,
    digest: &Digest,
) -> anyhow::Result<Option<String>> {
    if let Some(html_by_digest) = &described.uncached_html
        && let Some(html) = html_by_digest.get(digest)
    {
        return Ok(Some(html.clone()));
    }
    let cache = sandbox.component_cache.clone();
    let key = build_html_key(&described.component, digest);
    let read = move || String::from_utf8(cache.disk_cache.read_entry(&key)?).ok();
    Ok(spawn_blocking(read).await?)
}

/// Loads `component`, calls its `describe`, and caches the result if it depends on no state.
async fn describe_uncached(
    sandbox: &SandboxResources,
    setup: &AppSetup,
    component: Arc<ComponentHandle>,
) -> anyhow::Result<DescribedApp> {
    let tenant_limiters = sandbox.get_tenant_limiters(&setup.id.tenant);
    let _permit = tenant_limiters.describe_permits.acquire().await?;
    let cache = sandbox.component_cache.clone();
    let linked = cache.load_component(&component, setup).await?;
    let output = describe_without_secrets(sandbox, setup, &linked).await?;

    let limits = setup.limits;
    let exports_prompts = linked.exports.get_prompt.is_some();
    let imports_routing = linked.imports_routing();
    let conversion = spawn_billed(sandbox, setup, move || {
        let (manifest, html_by_digest) =
            convert_manifest(output.manifest, exports_prompts, imports_routing);
        let is_cached = !output.has_read_state
            && write_cached_manifest(&cache, &component, &limits, &manifest, &html_by_digest);
        DescribedApp {
            digest: component.digest,
            manifest: Arc::new(manifest),
            has_read_state: output.has_read_state,
            component,
            uncached_html: (!is_cached).then(|| Arc::new(html_by_digest)),
        }
    });
    Ok(conversion.await?)
}

/// A manifest is published to every client, so it must not be able to contain a secret.
async fn describe_without_secrets(
    sandbox: &SandboxResources,
    setup: &AppSetup,
    component: &Arc<LinkedComponent>,
) -> anyhow::Result<DescribeOutput> {
    let mut setup = remove_secret_settings(setup.clone());
    let mut output = call_describe(sandbox, setup.clone(), component).await?;

    // The manifest can declare a setting secret that was configured as a plain value. If the guest
    // may have read such a setting, it is described again without it.
    let setting_count = setup.settings.len();
    for declared in &output.manifest.needs.settings {
        if declared.secret {
            setup.settings.remove(&declared.name);
        }
    }
    if output.has_read_state && setup.settings.len() < setting_count {
        output.manifest = call_describe(sandbox, setup, component).await?.manifest;
    }
    Ok(output)
}

fn remove_secret_settings(mut setup: AppSetup) -> AppSetup {
    let settings = &mut setup.settings;
    settings.retain(|_, value| matches!(value, SettingValue::Plain(_)));
    // The manifest may still declare any remaining setting secret. Marking the long ones as secret
    // keeps them readable by the guest, but masks them in the log.
    for value in settings.values_mut() {
        if value.expose_value().len() >= MIN_POSSIBLE_SECRET_BYTES {
            *value = SettingValue::Secret(Secret::new(value.expose_value()));
        }
    }
    setup
}

async fn call_describe(
    sandbox: &SandboxResources,
    setup: AppSetup,
    component: &Arc<LinkedComponent>,
) -> anyhow::Result<DescribeOutput> {
    let limits = setup.limits;
    let app = sandbox.create_app_resources(setup, &AppPermissions::default());
    let app_state = app.state.clone();
    let component = component.clone();
    let deadline = Instant::now() + limits.time;
    let budget = &sandbox.memory_budget;
    let charge = InstanceCharge::new(budget, app.scheduler.app, component.initial_memory_bytes)?;
    let instance_charge = charge.clone();
    let guest_future = charge.meter_guest(move || async move {
        let mut instance =
            AppInstance::new(app_state, &component, instance_charge, deadline).await?;
        let manifest = instance.call_describe().await?;
        Ok(DescribeOutput {
            manifest,
            has_read_state: instance.has_read_state(),
        })
    });
    let call = pin!(
        app.scheduler
            .run_guest(guest_future, charge.owner(), deadline)
    );
    let result = charge.run_revocable(call).await;
    result.map_err(|error| {
        let call_error = app
            .state
            .logger
            .report_call_error("describe", &error, &limits);
        anyhow!("`describe` failed: {call_error}")
    })
}

/// Blocks on disk I/O.
fn read_cached_manifest(
    cache: &ComponentCache,
    component: &Arc<ComponentHandle>,
    limits: &AppLimits,
) -> Option<DescribedApp> {
    let key = build_manifest_key(component, limits);
    let manifest = serde_json::from_slice(&cache.disk_cache.read_entry(&key)?).ok()?;
    // Without cached code, this version could not be loaded after its file is overwritten.
    if !cache.has_cached_code(component) {
        return None;
    }
    Some(DescribedApp {
        digest: component.digest,
        manifest,
        has_read_state: false,
        component: component.clone(),
        uncached_html: None,
    })
}

/// Returns whether everything was written. The manifest is written last, so that a process that
/// finds it also finds its HTML. Blocks on disk I/O.
fn write_cached_manifest(
    cache: &ComponentCache,
    component: &ComponentHandle,
    limits: &AppLimits,
    manifest: &RawManifest,
    html_by_digest: &HtmlByDigest,
) -> bool {
    let disk_cache = &cache.disk_cache;
    for (digest, html) in html_by_digest {
        if !disk_cache.write_entry(&build_html_key(component, digest), html.as_bytes()) {
            return false;
        }
    }
    match serde_json::to_vec(manifest) {
        Ok(json) => disk_cache.write_entry(&build_manifest_key(component, limits), &json),
        Err(_) => false,
    }
}

/// The key includes `limits`, because `describe` might fail under lower ones.
fn build_manifest_key(component: &ComponentHandle, limits: &AppLimits) -> DiskCacheKey {
    let version = env!("CARGO_PKG_VERSION");
    let name = format_args!("manifest-{version}-{}-{}", limits.memory, limits.reply);
    DiskCacheKey::for_artifact(&component.digest, name)
}

fn build_html_key(component: &ComponentHandle, html_digest: &Digest) -> DiskCacheKey {
    DiskCacheKey::for_artifact(&component.digest, format_args!("html-{html_digest}"))
}
