//! Resource URIs and URI templates.

mod scheme;
mod template;

pub use scheme::split_uri_scheme;
pub use template::UriTemplate;
