//! Captures a screenshot of a view, as the preview would show it.

use std::{path::PathBuf, time::Duration};

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use wasmpane_server::{Host, LocalToken};

use crate::{
    access::add_token_to_url,
    devtools::{DevToolsClient, find_browser_executable},
    journal::LogJournal,
    server::{PreviewListeners, PreviewServer, SCREENSHOT_PAGE_PATH},
};

/// Bounds the wait for a view that blocks its page. On a loaded machine, starting the browser can
/// take half of this.
const SCREENSHOT_TIMEOUT: Duration = Duration::from_secs(120);

/// The viewport's height, in pixels, until the view has reported its own.
const INITIAL_VIEWPORT_HEIGHT: u32 = 800;

/// Bounds the resizing of a view whose height depends on its frame's, which would grow forever.
const MAX_LAYOUT_PASSES: usize = 3;

/// The color scheme of the host around a view.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ColorTheme {
    /// Dark text on a light background.
    Light,
    /// Light text on a dark background.
    Dark,
}

/// A completed tool call, and how to display its view.
#[derive(Serialize)]
pub struct ScreenshotRequest<'a> {
    /// The tool's published name.
    pub tool: &'a str,
    /// The call's arguments.
    pub input: &'a Value,
    /// The call's result.
    pub result: &'a Value,
    /// The theme that the host reports to the view.
    pub theme: ColorTheme,
    /// The image's width in pixels. The view determines the height.
    pub width: u16,
}

/// The result of `renderView` and `measureView` in `screenshot.js`.
#[derive(Deserialize)]
struct ViewMeasurement {
    /// In pixels.
    height: u32,
    /// The view's errors and protocol violations since the previous measurement.
    problems: Vec<String>,
}

/// An installed Chromium or Chrome.
pub struct HeadlessBrowser {
    executable: PathBuf,
}

impl HeadlessBrowser {
    /// Finds the browser that `CHROME_BIN` names, or else one at a default location.
    ///
    /// # Errors
    ///
    /// Fails if there is none. The error says what to install.
    pub fn find_installed() -> anyhow::Result<Self> {
        Ok(Self {
            executable: find_browser_executable()?,
        })
    }

    /// Renders the view of `request.tool` and returns a PNG image. While it renders, the view can
    /// call its app on `host`. Its errors are logged as warnings.
    ///
    /// # Errors
    ///
    /// Fails if the tool has no view, if the browser fails, or after 120 seconds.
    pub async fn capture_screenshot(
        self,
        host: Host,
        request: ScreenshotRequest<'_>,
    ) -> anyhow::Result<Vec<u8>> {
        let snapshot = host.catalog().wait_for_snapshot().await;
        let tool = snapshot
            .merged_endpoint()
            .find_tool(request.tool)
            .with_context(|| {
                format!(
                    "{:?} is not a tool, and only a tool's view can be shown",
                    request.tool
                )
            })?;
        let app_name = &tool.app().id.name;

        let listeners = PreviewListeners::bind(0).await?;
        // This token is valid only for this screenshot.
        let token = LocalToken::generate();
        let page_url = add_token_to_url(&(listeners.page_origin()? + SCREENSHOT_PAGE_PATH), &token);
        let server = PreviewServer {
            host,
            token,
            journal: LogJournal::default(),
            build_status: watch::Sender::default(),
            view_drafts: watch::Sender::default(),
            stdio_command: Vec::new(),
        };
        let _server_task = AbortOnDropHandle::new(tokio::spawn(
            server.serve(listeners, CancellationToken::new()),
        ));

        let capture = async {
            let mut browser = DevToolsClient::launch_browser(&self.executable).await?;
            let image = render_to_png(&mut browser, &page_url, app_name, &request).await;
            browser.close_browser().await?;
            image
        };
        tokio::time::timeout(SCREENSHOT_TIMEOUT, capture)
            .await
            .ok()
            .with_context(|| {
                format!(
                    "the view did not render within {SCREENSHOT_TIMEOUT:?}; inspect it with \
                 `wasmpane dev`"
                )
            })?
    }
}

/// Shows the view at `page_url`, resizes the viewport to the view's height and captures it.
async fn render_to_png(
    browser: &mut DevToolsClient,
    page_url: &str,
    app_name: &str,
    request: &ScreenshotRequest<'_>,
) -> anyhow::Result<Vec<u8>> {
    browser
        .resize_viewport(request.width, INITIAL_VIEWPORT_HEIGHT)
        .await?;
    browser
        .send_command("Page.navigate", json!({"url": page_url}))
        .await?;

    let mut call = format!("renderView({}, {})", json!(app_name), json!(request));
    let mut previous_height = None;
    for _ in 0..MAX_LAYOUT_PASSES {
        let expression = format!("import('/preview/screenshot.js').then((page) => page.{call})");
        let measurement: ViewMeasurement =
            serde_json::from_value(browser.evaluate_expression(&expression).await?)?;
        for problem in &measurement.problems {
            tracing::warn!(app = app_name, "{}", problem.replace(char::is_control, " "));
        }
        if previous_height == Some(measurement.height) {
            break;
        }
        previous_height = Some(measurement.height);
        // The browser paints an out-of-process frame only where it intersects the viewport.
        browser
            .resize_viewport(request.width, measurement.height)
            .await?;
        call = "measureView()".into();
    }

    let image = browser
        .send_command("Page.captureScreenshot", json!({"format": "png"}))
        .await?;
    Ok(BASE64_STANDARD.decode(image["data"].as_str().unwrap_or_default())?)
}
