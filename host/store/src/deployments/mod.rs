//! The apps that tenants deploy. Each is one JSON record that is replaced as a whole, so every
//! change to it is atomic.

mod quota;
mod record;
mod repository;

pub use record::{Deployment, DeploymentConfig, DeploymentVersion};
pub use repository::{DeploymentRepository, DeploymentUpdate};
