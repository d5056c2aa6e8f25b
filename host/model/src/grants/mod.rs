//! The capabilities that an operator grants to an app, and their comparison with its manifest.

mod app_grants;
mod validator;

pub use app_grants::{AppGrants, DirectoryGrant};
pub use validator::GrantValidator;
