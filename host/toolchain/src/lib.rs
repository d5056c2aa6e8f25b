//! Creates, builds and checks wasmpane apps.
//!
//! An [`AppProject`] is a directory of sources in one [`Language`] that builds into one
//! WebAssembly component. The SDKs and project templates are embedded in this crate, so a project
//! depends on no published package. [`pack_app`] builds an app from `app.json` and HTML without a
//! compiler, and [`CompatibilityReport`] finds what would fail in real MCP clients.
//!
//! Every function blocks. A build runs external compilers, and writes their warnings to standard
//! error.
//!
//! ```no_run
//! use std::path::Path;
//!
//! use wasmpane_toolchain::{AppProject, Language};
//!
//! # fn main() -> anyhow::Result<()> {
//! let language = Language::from_name("html").expect("html is a supported language");
//! let project = AppProject::create_from_template(Path::new("chart"), language)?;
//! let component_path = project.build_output_file()?;
//! # Ok(())
//! # }
//! ```

mod check;
mod embedded;
mod external_tools;
mod language;
mod layout;
mod link;
mod pack;
mod project;
mod staging;
mod unpack;

pub use self::{
    check::CompatibilityReport,
    embedded::inline_view_helper,
    language::{LANGUAGES, Language},
    pack::pack_app,
    project::AppProject,
};
