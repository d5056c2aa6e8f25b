//! The admin API, with which a tenant's administrators manage its apps.
//!
//! `openapi.json` describes it. Each handler is named after its `operationId` there.

mod authorization;
mod body;
mod changes;
mod context;
mod error;
mod path_params;
mod queries;
mod router;

pub(crate) use self::router::build_admin_router;
