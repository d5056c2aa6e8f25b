//! Launches an installed Chromium or Chrome in headless mode, and controls one page in it through
//! the DevTools protocol.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Child;

use crate::devtools_transport::DevToolsTransport;

/// The environment variable that overrides the browser's path. Other tools use the same name.
const BROWSER_VARIABLE: &str = "CHROME_BIN";

/// Program names and default installation paths, in the order in which they are tried.
const BROWSER_CANDIDATES: [&str; 7] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
];

const BROWSER_FLAGS: [&str; 6] = [
    "--headless",
    "--hide-scrollbars",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
];

/// Returns the path of the browser's executable.
pub(crate) fn find_browser_executable() -> anyhow::Result<PathBuf> {
    if let Some(program) = std::env::var_os(BROWSER_VARIABLE) {
        return which::which(&program).with_context(|| {
            format!(
                "{BROWSER_VARIABLE} is {}, which is not a program",
                program.display()
            )
        });
    }
    BROWSER_CANDIDATES.iter().find_map(|candidate| which::which(candidate).ok()).with_context(|| {
        format!(
            "a screenshot needs Chromium or Chrome; install one, or set {BROWSER_VARIABLE} to its \
             path"
        )
    })
}

/// A connection to a browser process. Dropping it kills the process.
pub(crate) struct DevToolsClient {
    transport: DevToolsTransport,
    /// The session that is attached to the page. While it is `None`, commands go to the browser.
    session_id: Option<Value>,
    last_command_id: u64,
    process: Child,
    _profile_directory: TempDir,
}

impl DevToolsClient {
    /// Starts `executable` with a temporary profile, and attaches to a new empty page.
    pub(crate) async fn launch_browser(executable: &Path) -> anyhow::Result<Self> {
        let profile_directory =
            TempDir::new().context("cannot create a directory for the browser's profile")?;
        let mut arguments = Vec::from(BROWSER_FLAGS.map(OsString::from));
        arguments.push(format!("--user-data-dir={}", profile_directory.path().display()).into());
        // As root, which is the default in containers, Chrome starts only without its process
        // sandbox. The new directory's owner is this process's user.
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::uid(&profile_directory.path().metadata()?) == 0 {
            arguments.push("--no-sandbox".into());
        }
        arguments.push("about:blank".into());
        let (process, transport) = DevToolsTransport::start_browser(executable, &arguments)
            .await
            .with_context(|| format!("cannot start {}", executable.display()))?;

        let mut client = Self {
            transport,
            session_id: None,
            last_command_id: 0,
            process,
            _profile_directory: profile_directory,
        };
        let page = client
            .send_command("Target.createTarget", json!({"url": "about:blank"}))
            .await?;
        let params = json!({"targetId": page["targetId"], "flatten": true});
        let mut session = client.send_command("Target.attachToTarget", params).await?;
        client.session_id = Some(session["sessionId"].take());
        Ok(client)
    }

    /// Sends one command and returns its result. Events that arrive before it are discarded.
    pub(crate) async fn send_command(
        &mut self,
        method: &str,
        params: Value,
    ) -> anyhow::Result<Value> {
        self.last_command_id += 1;
        let mut command = json!({"id": self.last_command_id, "method": method, "params": params});
        if let Some(session_id) = &self.session_id {
            command["sessionId"] = session_id.clone();
        }
        self.transport.send_message(&command.to_string()).await?;
        loop {
            let message = self.transport.receive_message().await?;
            let mut reply: Value = serde_json::from_slice(&message)?;
            if reply["id"] == self.last_command_id {
                let error = &reply["error"];
                ensure!(
                    error.is_null(),
                    "the browser rejected {method}: {}",
                    error["message"]
                );
                return Ok(reply["result"].take());
            }
        }
    }

    /// Sets the size of the viewport, in CSS pixels.
    pub(crate) async fn resize_viewport(&mut self, width: u16, height: u32) -> anyhow::Result<()> {
        let metrics = json!({
            "width": width,
            "height": height.max(1),
            "deviceScaleFactor": 1,
            "mobile": false,
        });
        self.send_command("Emulation.setDeviceMetricsOverride", metrics)
            .await?;
        Ok(())
    }

    /// Evaluates a JavaScript `expression` in the page, and awaits it if it is a promise. An
    /// exception becomes an error with the exception's message.
    pub(crate) async fn evaluate_expression(&mut self, expression: &str) -> anyhow::Result<Value> {
        let params = json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
        let mut evaluation = self.send_command("Runtime.evaluate", params).await?;
        if let Some(trace) = evaluation["exceptionDetails"]["exception"]["description"].as_str() {
            bail!(
                "{}",
                trace
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches("Error: ")
            );
        }
        Ok(evaluation["result"]["value"].take())
    }

    /// Asks the browser to exit and waits until it has, so that nothing writes to the profile
    /// directory while it is being removed.
    pub(crate) async fn close_browser(mut self) -> anyhow::Result<()> {
        self.session_id = None;
        // The browser may exit before it responds.
        _ = self.send_command("Browser.close", json!({})).await;
        self.process.wait().await?;
        Ok(())
    }
}
