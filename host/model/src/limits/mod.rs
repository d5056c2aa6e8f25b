//! Resource limits of apps and tenants, and a rate limiter.

mod app_limits;
mod tenant_quotas;
mod token_bucket;

pub use app_limits::AppLimits;
pub use tenant_quotas::TenantQuotas;
pub use token_bucket::TokenBucket;
