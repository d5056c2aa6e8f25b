//! Divides a scarce resource between tenants, their apps and their callers.
//!
//! Each resource, such as memory or call permits, is one [`Ledger`]. Every reservation in it has a
//! [`ResourceOwner`]: a path in the hierarchy of tenant, app and caller. One rule applies to all
//! resources:
//!
//! > The more an owner uses, the more it must leave free.
//!
//! An owner that is alone can use about 70% of the capacity. Each further owner that takes all it
//! can gets less than the one before, and what is free shrinks only in proportion to their number,
//! so an owner with small needs makes progress beside many of them. A ledger revokes nothing.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher, RandomState};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use crate::identity::{AppName, Caller, TenantName};

const MAX_DEPTH: usize = ResourceOwner::MAX_DEPTH;
/// How much each level of an owner must leave free, outermost first. The outermost level weighs
/// the most, because a tenant can create any number of apps and callers.
const LEVEL_WEIGHTS: [f64; MAX_DEPTH] = [0.25, 0.0625, 0.0625];

/// Returns how much of `capacity` must stay free, given the usage of each level of an owner
/// (outermost first), including the amount that is being requested.
///
/// A level that uses the fraction `f` of the capacity must leave `weight * sqrt(f)` of it free.
pub fn compute_required_reserve(capacity: usize, level_usages: &[usize]) -> usize {
    let mut reserve = 0.0;
    for (usage, weight) in level_usages.iter().zip(LEVEL_WEIGHTS) {
        reserve += weight * (*usage as f64 * capacity as f64).sqrt();
    }
    reserve as usize
}

/// A path in the hierarchy of tenant, app and caller, such as one app of one tenant.
///
/// It holds a keyed hash of each prefix of the path, so it is `Copy` and needs no allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ResourceOwner {
    member_keys: [u64; MAX_DEPTH],
    depth: usize,
}

impl ResourceOwner {
    /// The number of levels below the server: tenant, app and caller.
    pub const MAX_DEPTH: usize = 3;

    /// The root of the hierarchy. Only the capacity bounds its reservations.
    pub const SERVER: Self = Self {
        member_keys: [0; MAX_DEPTH],
        depth: 0,
    };

    /// Returns the owner of what belongs to `tenant` as a whole.
    pub fn for_tenant(tenant: &TenantName) -> Self {
        Self::SERVER.with_member(tenant)
    }

    /// Returns the owner below this one for `app`.
    pub fn with_app(self, app: &AppName) -> Self {
        self.with_member(app)
    }

    /// Returns the owner below this one for `caller`. All credentials of one subject are one
    /// owner, and so are all anonymous callers.
    pub fn with_caller(self, caller: &Caller) -> Self {
        match caller {
            Caller::Subject(subject) => self.with_member((&subject.issuer, &subject.name)),
            Caller::Local => self.with_member(0_u8),
            Caller::Anonymous => self.with_member(1_u8),
        }
    }

    /// Returns the number of levels in the path, from 0 for the server to 3 for a caller.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Returns the owner whose path is the first `depth` levels of this one.
    pub fn get_ancestor(&self, depth: usize) -> Self {
        Self::from_member_keys(&self.member_keys[..depth.min(self.depth)])
    }

    /// Returns the path without its first `level_count` levels. A resource that belongs to one
    /// tenant or app is divided only between the levels below it.
    #[inline]
    pub fn strip_outer_levels(&self, level_count: usize) -> Self {
        Self::from_member_keys(&self.member_keys()[level_count.min(self.depth)..])
    }

    /// Returns the index of the first level at which the paths differ, or `None` if one owner
    /// contains the other.
    pub fn find_diverging_level(&self, other: &Self) -> Option<usize> {
        std::iter::zip(self.member_keys(), other.member_keys())
            .position(|(own, other)| own != other)
    }

    #[inline]
    fn from_member_keys(keys: &[u64]) -> Self {
        let mut owner = Self::SERVER;
        owner.member_keys[..keys.len()].copy_from_slice(keys);
        owner.depth = keys.len();
        owner
    }

    /// # Panics
    ///
    /// Panics if the path already has three levels.
    fn with_member(mut self, member: impl Hash) -> Self {
        // The random key keeps a tenant from choosing a name that collides with another's.
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let parent_key = self.member_keys().last().copied();
        self.member_keys[self.depth] = HASHER.hash_one((parent_key, member));
        self.depth += 1;
        self
    }

    fn member_keys(&self) -> &[u64] {
        &self.member_keys[..self.depth]
    }
}

/// The hasher of member keys, which are already keyed hashes.
#[derive(Default)]
struct MemberKeyHasher(u64);

impl Hasher for MemberKeyHasher {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, _bytes: &[u8]) {
        unreachable!("a member key is a u64");
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = key;
    }
}

/// The usage of each owner. This is the state of a [`Ledger`], for a limiter that has its own lock.
#[derive(Debug, Default)]
pub struct LedgerBalances {
    total: usize,
    /// Each member's usage includes that of the members below it. Zero has no entry.
    by_member: HashMap<u64, usize, BuildHasherDefault<MemberKeyHasher>>,
}

impl LedgerBalances {
    /// Returns the usage of all owners together.
    #[inline]
    pub fn total(&self) -> usize {
        self.total
    }

    /// Returns the usage of each level of `owner`, outermost first. A missing level has 0.
    pub fn get_level_usages(&self, owner: &ResourceOwner) -> [usize; MAX_DEPTH] {
        let mut level_usages = [0; MAX_DEPTH];
        for (usage, key) in level_usages.iter_mut().zip(owner.member_keys()) {
            *usage = self.by_member.get(key).copied().unwrap_or(0);
        }
        level_usages
    }

    /// Returns whether `owner` stays within its share of `capacity` if it uses `amount` more.
    pub fn can_add(&self, capacity: usize, owner: &ResourceOwner, amount: usize) -> bool {
        let Some(free) = capacity.checked_sub(self.total.saturating_add(amount)) else {
            return false;
        };
        // No owner has to leave this much, so an idle ledger needs no lookups.
        if free >= capacity / 2 {
            return true;
        }
        let level_usages = self.get_level_usages(owner).map(|usage| usage + amount);
        free >= compute_required_reserve(capacity, &level_usages[..owner.depth])
    }

    /// Adds `amount` to each level of `owner`, without checking its share.
    pub fn add_usage(&mut self, owner: &ResourceOwner, amount: usize) {
        self.total += amount;
        for key in owner.member_keys() {
            *self.by_member.entry(*key).or_default() += amount;
        }
    }

    /// Reverts [`add_usage`](Self::add_usage).
    pub fn remove_usage(&mut self, owner: &ResourceOwner, amount: usize) {
        self.total -= amount;
        for key in owner.member_keys() {
            if let Entry::Occupied(mut entry) = self.by_member.entry(*key) {
                *entry.get_mut() -= amount;
                if *entry.get() == 0 {
                    entry.remove();
                }
            }
        }
    }
}

/// The capacity of one resource, and who uses it.
#[derive(Debug)]
pub struct Ledger {
    capacity: usize,
    /// One lock covers the check and the update, so concurrent reservations cannot overcommit.
    balances: Mutex<LedgerBalances>,
}

impl Ledger {
    /// Creates a ledger with `capacity` units, none of them in use.
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self {
            capacity,
            balances: Mutex::default(),
        })
    }

    /// Returns the number of units that the ledger divides.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Returns what `owner` and the owners below it have reserved.
    pub fn get_usage(&self, owner: &ResourceOwner) -> usize {
        let balances = self.balances.lock();
        match owner.depth {
            0 => balances.total,
            depth => balances.get_level_usages(owner)[depth - 1],
        }
    }

    /// Returns the usage of each level of `owner`, outermost first. A missing level has 0.
    pub fn get_level_usages(&self, owner: &ResourceOwner) -> [usize; MAX_DEPTH] {
        self.balances.lock().get_level_usages(owner)
    }

    /// Returns an empty reservation for `owner`.
    pub fn create_reservation(self: &Arc<Self>, owner: ResourceOwner) -> LedgerReservation {
        LedgerReservation {
            ledger: self.clone(),
            owner,
            amount: 0,
        }
    }

    /// Reserves `amount` for `owner`, or returns `None` if that would exceed its share.
    pub fn try_reserve(
        self: &Arc<Self>,
        owner: ResourceOwner,
        amount: usize,
    ) -> Option<LedgerReservation> {
        let mut reservation = self.create_reservation(owner);
        reservation.try_resize(amount).then_some(reservation)
    }
}

/// An amount that one owner holds until this is dropped.
#[derive(Debug)]
#[must_use]
pub struct LedgerReservation {
    ledger: Arc<Ledger>,
    owner: ResourceOwner,
    amount: usize,
}

impl LedgerReservation {
    /// Returns the reserved amount.
    pub fn amount(&self) -> usize {
        self.amount
    }

    /// Changes the reserved amount to `new_amount`. Returns false, and changes nothing, if growing
    /// would exceed the owner's share. Shrinking always succeeds.
    #[must_use]
    pub fn try_resize(&mut self, new_amount: usize) -> bool {
        if new_amount <= self.amount {
            self.shrink_to(new_amount);
            return true;
        }
        let growth = new_amount - self.amount;
        let mut balances = self.ledger.balances.lock();
        if !balances.can_add(self.ledger.capacity, &self.owner, growth) {
            return false;
        }
        balances.add_usage(&self.owner, growth);
        self.amount = new_amount;
        true
    }

    /// Releases whatever is reserved above `max_amount`.
    pub fn shrink_to(&mut self, max_amount: usize) {
        if max_amount < self.amount {
            let mut balances = self.ledger.balances.lock();
            balances.remove_usage(&self.owner, self.amount - max_amount);
            self.amount = max_amount;
        }
    }
}

impl Drop for LedgerReservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAPACITY: usize = 1 << 20;

    fn create_owner(tenant: usize, app: usize, user: usize) -> ResourceOwner {
        let caller = Caller::authenticated("test", user.to_string(), ["scope"]).unwrap();
        ResourceOwner::for_tenant(&format!("t{tenant}").parse().unwrap())
            .with_app(&format!("a{app}").parse().unwrap())
            .with_caller(&caller)
    }

    fn reserve_maximum(ledger: &Arc<Ledger>, owner: ResourceOwner) -> LedgerReservation {
        let mut reservation = ledger.create_reservation(owner);
        let mut step = ledger.capacity();
        while step > 0 {
            if !reservation.try_resize(reservation.amount() + step) {
                step /= 2;
            }
        }
        reservation
    }

    #[test]
    fn an_owner_that_is_alone_gets_most_of_the_capacity() {
        let reservation = reserve_maximum(&Ledger::new(CAPACITY), create_owner(0, 0, 0));
        assert_eq!(reservation.amount() * 100 / CAPACITY, 68);
    }

    #[test]
    fn a_capacity_of_one_or_two_is_fully_usable() {
        for capacity in [1, 2] {
            let reservation = reserve_maximum(&Ledger::new(capacity), create_owner(0, 0, 0));
            assert_eq!(reservation.amount(), capacity);
        }
    }

    #[test]
    fn a_saturating_owner_leaves_a_share_at_every_level() {
        let ledger = Ledger::new(CAPACITY);
        let _saturating = reserve_maximum(&ledger, create_owner(0, 0, 0));
        for (owner, min_percent) in [
            (create_owner(0, 0, 1), 3),
            (create_owner(0, 1, 0), 6),
            (create_owner(1, 0, 0), 15),
        ] {
            let percent = reserve_maximum(&ledger, owner).amount() * 100 / CAPACITY;
            assert!(percent >= min_percent, "{percent} < {min_percent}");
        }
    }

    #[test]
    fn saturating_tenants_with_many_members_leave_a_share_for_another() {
        let ledger = Ledger::new(CAPACITY);
        let mut reservations = Vec::new();
        for tenant in 0..8 {
            for member in 0..100 {
                let owner = create_owner(tenant, member, member);
                reservations.push(reserve_maximum(&ledger, owner));
            }
        }
        let share = reserve_maximum(&ledger, create_owner(8, 0, 0)).amount();
        // About a thousandth: 4 MB of the default `server.memory`.
        assert_eq!(share * 10_000 / CAPACITY, 9);
    }

    #[test]
    fn owners_diverge_at_their_first_different_level() {
        let owner = create_owner(0, 0, 0);
        for (other, expected_level) in [
            (create_owner(1, 0, 0), Some(0)),
            (create_owner(0, 1, 0), Some(1)),
            (create_owner(0, 0, 1), Some(2)),
            (owner, None),
            (owner.get_ancestor(1), None),
        ] {
            assert_eq!(owner.find_diverging_level(&other), expected_level);
        }
    }

    #[test]
    fn random_operations_never_overcommit_or_leak() {
        let mut rng = fastrand::Rng::with_seed(1);
        let ledger = Ledger::new(CAPACITY);
        let mut reservations: Vec<LedgerReservation> = (0..40)
            .map(|_| create_owner(rng.usize(..3), rng.usize(..3), rng.usize(..3)))
            .map(|owner| ledger.create_reservation(owner))
            .collect();
        for _ in 0..10_000 {
            let reservation = &mut reservations[rng.usize(..40)];
            let old_amount = reservation.amount();
            let new_amount = rng.usize(..CAPACITY / 8);
            if reservation.try_resize(new_amount) {
                assert_eq!(reservation.amount(), new_amount);
            } else {
                assert!(new_amount > old_amount);
                assert_eq!(reservation.amount(), old_amount);
            }
            let total: usize = reservations.iter().map(LedgerReservation::amount).sum();
            assert_eq!(ledger.get_usage(&ResourceOwner::SERVER), total);
            assert!(total <= CAPACITY);
        }
        assert!(!reservations[0].try_resize(usize::MAX));
        drop(reservations);
        assert!(ledger.balances.lock().by_member.is_empty());
    }
}
