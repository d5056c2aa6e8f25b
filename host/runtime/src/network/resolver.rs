//! A DNS resolver that rejects names with a non-public address.

use std::error::Error;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use wasmpane_model::{ResourceOwner, is_public_address};

use crate::limits::{FairPermit, FairQueue, LimitScope, WaitClass};

const MAX_CONCURRENT_LOOKUPS: usize = 64;

tokio::task_local! {
    /// The app whose request is being sent. The HTTP client gives its resolver only a name, but it
    /// starts a lookup while the request's own future is polled.
    pub(super) static LOOKUP_OWNER: ResourceOwner;
}

#[derive(Debug, thiserror::Error)]
#[error("the name has an address that is not public")]
pub(super) struct NonPublicAddress;

/// The HTTP client connects to the addresses that this resolver checked. There is no second lookup,
/// so DNS rebinding cannot bypass the check. Clones share the limit on concurrent lookups.
#[derive(Clone)]
pub(super) struct PublicAddressResolver {
    /// A lookup occupies a thread even after its request is cancelled, and a guest can choose names
    /// that resolve slowly. The thread therefore owns the permit.
    lookup_permits: Arc<FairQueue>,
}

impl Default for PublicAddressResolver {
    fn default() -> Self {
        Self {
            lookup_permits: FairQueue::with_shares(LimitScope::Server, MAX_CONCURRENT_LOOKUPS),
        }
    }
}

impl PublicAddressResolver {
    /// Returns the addresses of `name`. Fails with [`NonPublicAddress`] unless all are public.
    pub(super) async fn resolve_name(
        &self,
        name: &str,
    ) -> Result<Vec<SocketAddr>, Box<dyn Error + Send + Sync>> {
        let permit = self.acquire_lookup_permit().await;
        let name = name.to_owned();
        let lookup = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            (name, 0).to_socket_addrs()
        });
        Ok(require_public_addresses(lookup.await??.collect())?)
    }

    async fn acquire_lookup_permit(&self) -> FairPermit {
        let owner = LOOKUP_OWNER
            .try_with(|owner| *owner)
            .unwrap_or(ResourceOwner::SERVER);
        self.lookup_permits
            .acquire_permit(owner, WaitClass::Ordinary)
            .await
    }
}

/// One private address rejects all of `addresses`, because a connection may use any of them.
fn require_public_addresses(
    addresses: Vec<SocketAddr>,
) -> Result<Vec<SocketAddr>, NonPublicAddress> {
    if addresses
        .iter()
        .all(|address| is_public_address(address.ip()))
    {
        Ok(addresses)
    } else {
        Err(NonPublicAddress)
    }
}

impl Resolve for PublicAddressResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move {
            let addresses = resolver.resolve_name(name.as_str()).await?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::limits::tests::create_owner;

    #[test]
    fn the_slow_lookups_of_one_tenant_leave_permits_for_another() {
        let resolver = PublicAddressResolver::default();
        let try_acquire = |tenant| {
            let owner = create_owner(tenant, 0, 0).get_ancestor(2);
            LOOKUP_OWNER
                .scope(owner, resolver.acquire_lookup_permit())
                .now_or_never()
        };
        let permits = Vec::from_iter(std::iter::from_fn(|| try_acquire(0)));
        assert!(permits.len() > MAX_CONCURRENT_LOOKUPS / 2);
        assert!(try_acquire(1).is_some());
    }

    #[test]
    fn one_private_address_rejects_a_name() {
        let public_address: SocketAddr = "1.1.1.1:0".parse().unwrap();
        assert!(require_public_addresses(vec![public_address]).is_ok());
        for text in ["127.0.0.1:0", "10.0.0.1:0", "[fd00::1]:0"] {
            let addresses = vec![public_address, text.parse().unwrap()];
            assert!(require_public_addresses(addresses).is_err(), "{text}");
        }
    }
}
