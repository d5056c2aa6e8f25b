//! The preview: a browser host for MCP Apps, served next to `/mcp` on the loopback interface.
//!
//! The page is an ordinary client of that endpoint. Views run on a second origin, which serves only
//! the sandbox proxy of the MCP Apps specification. [`PreviewServer`] serves both origins, and
//! [`HeadlessBrowser`] uses it to capture a screenshot of one view.

mod access;
mod assets;
mod csp;
mod devtools;
mod devtools_transport;
mod events;
mod journal;
mod proxy;
mod screenshot;
mod server;

pub use self::{
    events::{BuildStatus, ViewDraft},
    journal::LogJournal,
    screenshot::{ColorTheme, HeadlessBrowser, ScreenshotRequest},
    server::{PreviewListeners, PreviewServer},
};
