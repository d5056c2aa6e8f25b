//! The steps around a host that several commands share: loading its apps, and exporting traces.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use wasmpane_model::SettingValue;
use wasmpane_server::{Host, HostBuilder, Origin};

const PROGRESS_TICK_INTERVAL: Duration = Duration::from_millis(100);

/// Loads the configured apps. Fails if any of them fails.
pub(crate) async fn load_configured_apps(host: &Host) -> anyhow::Result<()> {
    let bar = ProgressBar::new(host.configured_apps().len() as u64);
    show_progress(&bar, host.load_apps(|| bar.inc(1))).await
}

/// Loads the configured apps as if their required settings were set and their views' origins were
/// granted, so that an app can be examined before it is configured. No tool may be called.
pub(crate) async fn load_apps_for_inspection(host: &Host) -> anyhow::Result<()> {
    let mut apps = host.configured_apps().to_vec();
    for app in &mut apps {
        let (_, described) = host.catalog().describe_app(app).await?;
        for setting in &described.manifest.needs.settings {
            if setting.default.is_none() {
                // A URL is a valid value for a placeholder anywhere in a manifest.
                app.settings
                    .entry(setting.name.clone())
                    .or_insert_with(|| SettingValue::Plain("https://not-set.invalid".into()));
            }
        }
        app.allow.view.push(Origin::Any);
    }
    let bar = ProgressBar::new(apps.len() as u64);
    show_progress(&bar, host.load_apps_for_inspection(apps, || bar.inc(1))).await
}

/// Awaits `load`. `bar` is drawn only on a terminal, and only if that takes a while.
async fn show_progress(
    bar: &ProgressBar,
    load: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    let template = "{spinner} compiling apps: {pos} of {len}, {elapsed}";
    bar.set_style(ProgressStyle::with_template(template)?);
    let animation = async {
        loop {
            tokio::time::sleep(PROGRESS_TICK_INTERVAL).await;
            bar.tick();
        }
    };
    let result = tokio::select! {
        result = load => result,
        never = animation => never,
    };
    bar.finish_and_clear();
    result
}

/// Sends the remaining spans when it is dropped.
#[must_use]
pub(crate) struct TraceFlushGuard {
    #[cfg(feature = "opentelemetry")]
    exporter: Option<wasmpane_server::TraceExporter>,
}

impl TraceFlushGuard {
    /// Starts an exporter if the `OTEL_*` environment variables name a collector.
    ///
    /// A platform often sets them for all of its processes, so an unusable value is only a warning.
    pub(crate) fn from_env() -> Self {
        Self {
            #[cfg(feature = "opentelemetry")]
            exporter: wasmpane_server::TraceExporter::from_env().unwrap_or_else(|error| {
                tracing::warn!("tracing is disabled: {error:#}");
                None
            }),
        }
    }

    pub(crate) fn attach_exporter(&self, builder: HostBuilder) -> HostBuilder {
        #[cfg(feature = "opentelemetry")]
        if let Some(exporter) = &self.exporter {
            return builder.trace_exporter(exporter.clone());
        }
        builder
    }
}

#[cfg(feature = "opentelemetry")]
impl Drop for TraceFlushGuard {
    fn drop(&mut self) {
        if let Some(exporter) = &self.exporter {
            exporter.flush_and_stop();
        }
    }
}
