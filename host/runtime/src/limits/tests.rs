//! Fixtures for the unit tests of everything that divides a resource between owners.

use wasmpane_model::{Caller, ResourceOwner};

pub(crate) const MIB: usize = 1 << 20;

pub(crate) fn create_caller(index: usize) -> Caller {
    Caller::authenticated("test", format!("user{index}"), ["scope"]).unwrap()
}

/// Returns the owner with the given index at each level.
pub(crate) fn create_owner(tenant: usize, app: usize, caller: usize) -> ResourceOwner {
    ResourceOwner::for_tenant(&format!("tenant{tenant}").parse().unwrap())
        .with_app(&format!("app{app}").parse().unwrap())
        .with_caller(&create_caller(caller))
}
