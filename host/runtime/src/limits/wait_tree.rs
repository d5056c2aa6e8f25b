//! The order in which waiters get permits: round-robin between tenants, within a tenant between its
//! apps, and within an app between its callers. An owner gains nothing by having more waiters.

use std::collections::VecDeque;

use wasmpane_model::ResourceOwner;

/// The number of one owner's [`WaitClass::ResumedBulk`] waiters that share its permits. If
/// hundreds of CPU-bound calls all advanced at once, they would all reach their time limit.
const MAX_BULK_ROTATION: usize = 32;

/// The order of the waiters of one owner. Its ordinary and its bulk waiters alternate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WaitClass {
    /// Waits in FIFO order.
    Ordinary,
    /// Work that needs a permit many times. Waits in a separate FIFO queue.
    Bulk,
    /// Bulk work that has had a permit. Waits behind at most `MAX_BULK_ROTATION` bulk waiters.
    ResumedBulk,
}

/// A node of the hierarchy. Only leaves have waiters, and no branch is empty.
pub(super) struct WaitTree<T> {
    branches: VecDeque<WaitBranch<T>>,
    waiters: VecDeque<T>,
}

struct WaitBranch<T> {
    key: BranchKey,
    /// Whether the last waiter that left the parent came from this branch.
    was_served_last: bool,
    subtree: WaitTree<T>,
}

#[derive(Clone, Copy, PartialEq)]
enum BranchKey {
    Member(ResourceOwner),
    OrdinaryWaiters,
    BulkWaiters,
}

/// Returns the keys of the branches from the root to the leaf of `owner` and `class`.
fn build_path(owner: ResourceOwner, class: WaitClass) -> impl Iterator<Item = BranchKey> {
    let leaf_key = match class {
        WaitClass::Ordinary => BranchKey::OrdinaryWaiters,
        WaitClass::Bulk | WaitClass::ResumedBulk => BranchKey::BulkWaiters,
    };
    (1..=owner.depth())
        .map(move |depth| BranchKey::Member(owner.get_ancestor(depth)))
        .chain([leaf_key])
}

impl<T> WaitTree<T> {
    pub(super) fn new() -> Self {
        Self {
            branches: VecDeque::new(),
            waiters: VecDeque::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.branches.is_empty() && self.waiters.is_empty()
    }

    #[cfg(test)]
    pub(super) fn count_waiters(&self) -> usize {
        let subtrees = self.branches.iter().map(|branch| &branch.subtree);
        self.waiters.len() + subtrees.map(Self::count_waiters).sum::<usize>()
    }

    pub(super) fn insert_waiter(&mut self, owner: ResourceOwner, class: WaitClass, waiter: T) {
        let mut node = self;
        for key in build_path(owner, class) {
            node = node.get_or_insert_subtree(key);
        }
        let index = match class {
            WaitClass::Ordinary | WaitClass::Bulk => node.waiters.len(),
            WaitClass::ResumedBulk => node.waiters.len().min(MAX_BULK_ROTATION),
        };
        node.waiters.insert(index, waiter);
    }

    /// Removes the waiter of `owner` and `class` that `is_match` selects, if there is one.
    pub(super) fn remove_waiter(
        &mut self,
        owner: ResourceOwner,
        class: WaitClass,
        is_match: impl Fn(&T) -> bool,
    ) -> Option<T> {
        self.remove_at_path(build_path(owner, class), is_match)
    }

    /// Removes the next waiter. Skips each member, with all its waiters, that fails `is_eligible`.
    pub(super) fn pop_waiter(
        &mut self,
        is_eligible: &impl Fn(&ResourceOwner) -> bool,
    ) -> Option<T> {
        if let Some(waiter) = self.waiters.pop_front() {
            return Some(waiter);
        }
        self.rotate_branches();
        for (index, branch) in self.branches.iter_mut().enumerate() {
            if matches!(&branch.key, BranchKey::Member(member) if !is_eligible(member)) {
                continue;
            }
            if let Some(waiter) = branch.subtree.pop_waiter(is_eligible) {
                branch.was_served_last = true;
                self.remove_branch_if_empty(index);
                return Some(waiter);
            }
        }
        None
    }

    /// Moves the branch that was served last to the back. Doing so only before the next pop puts it
    /// behind an owner with a single call, which leaves the tree whenever it holds a permit.
    fn rotate_branches(&mut self) {
        let index = self
            .branches
            .iter()
            .position(|branch| branch.was_served_last);
        if let Some(mut branch) = index.and_then(|index| self.branches.remove(index)) {
            branch.was_served_last = false;
            self.branches.push_back(branch);
        }
    }

    fn find_branch(&self, key: BranchKey) -> Option<usize> {
        self.branches.iter().position(|branch| branch.key == key)
    }

    fn get_or_insert_subtree(&mut self, key: BranchKey) -> &mut Self {
        let index = self.find_branch(key).unwrap_or(self.branches.len());
        if index == self.branches.len() {
            self.branches.push_back(WaitBranch {
                key,
                was_served_last: false,
                subtree: Self::new(),
            });
        }
        &mut self.branches[index].subtree
    }

    fn remove_at_path(
        &mut self,
        mut path: impl Iterator<Item = BranchKey>,
        is_match: impl Fn(&T) -> bool,
    ) -> Option<T> {
        let Some(key) = path.next() else {
            let index = self.waiters.iter().position(is_match)?;
            return self.waiters.remove(index);
        };
        let index = self.find_branch(key)?;
        let waiter = self.branches[index].subtree.remove_at_path(path, is_match);
        self.remove_branch_if_empty(index);
        waiter
    }

    fn remove_branch_if_empty(&mut self, index: usize) {
        if self.branches[index].subtree.is_empty() {
            self.branches.remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::tests::create_owner;

    fn pop_waiters<T>(tree: &mut WaitTree<T>, count: usize) -> Vec<T> {
        (0..count)
            .map(|_| tree.pop_waiter(&|_| true).unwrap())
            .collect()
    }

    #[test]
    fn each_level_alternates_between_its_members() {
        let mut tree = WaitTree::new();
        for (owner, label) in [
            (create_owner(0, 0, 0), 'a'),
            (create_owner(0, 0, 1), 'b'),
            (create_owner(0, 1, 0), 'c'),
            (create_owner(1, 0, 0), 'd'),
        ] {
            for _ in 0..100 {
                tree.insert_waiter(owner, WaitClass::Ordinary, label);
            }
        }
        let order = String::from_iter(pop_waiters(&mut tree, 16));
        assert_eq!(order, "adcdbdcdadcdbdcd");
    }

    #[test]
    fn an_ineligible_member_is_skipped_and_stays_in_the_tree() {
        let mut tree = WaitTree::new();
        let ineligible = create_owner(0, 0, 0);
        tree.insert_waiter(ineligible, WaitClass::Ordinary, "first");
        tree.insert_waiter(create_owner(0, 0, 1), WaitClass::Ordinary, "second");
        let is_eligible = |member: &ResourceOwner| *member != ineligible;
        assert_eq!(tree.pop_waiter(&is_eligible), Some("second"));
        assert_eq!(tree.pop_waiter(&is_eligible), None);
        let removed = tree.remove_waiter(ineligible, WaitClass::Ordinary, |_| true);
        assert_eq!(removed, Some("first"));
        assert!(tree.is_empty());
    }

    #[test]
    fn bulk_work_rotates_in_a_bounded_set_and_does_not_delay_ordinary_work() {
        let mut tree = WaitTree::new();
        let owner = create_owner(0, 0, 0);
        for index in 0..1000 {
            tree.insert_waiter(owner, WaitClass::Bulk, index);
        }
        for _ in 0..1000 {
            let index = tree.pop_waiter(&|_| true).unwrap();
            assert!(index <= MAX_BULK_ROTATION, "{index}");
            tree.insert_waiter(owner, WaitClass::ResumedBulk, index);
        }
        tree.insert_waiter(owner, WaitClass::Ordinary, usize::MAX);
        assert_eq!(pop_waiters(&mut tree, 1), [usize::MAX]);
    }
}
