//! The JSON Schemas of tools.
//!
//! Both a schema and the values validated against it are untrusted, so the time and memory that
//! validation can take are estimated and bounded before a schema is compiled.

mod complexity;
mod header_param;
mod keywords;
mod normalize;
mod pattern;
mod reference;
mod tool_schema;
mod validator;

pub use header_param::HeaderParam;
pub use tool_schema::ToolSchema;
