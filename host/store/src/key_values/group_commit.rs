//! Group commit of app writes. The writes that arrive during one commit share the next
//! transaction, and with it one flush to the disk.

use std::{
    collections::{HashMap, hash_map::Entry},
    hash::Hash,
    sync::Arc,
};

use parking_lot::{Mutex, RwLock};
use tokio::sync::oneshot;
use wasmpane_model::{TenantName, services::StorageError};

use crate::{
    database::{LazyDatabase, WriteTransaction},
    garbage::MAX_CHUNK_BYTES,
    namespace::{EntryWrite, StorageNamespace, WriteOutcome, sum_tenant_bytes},
};

/// With [`MAX_CHUNK_BYTES`], this bounds how long a batch delays the next one.
const MAX_BATCH_WRITES: usize = 128;

/// Selects a queue. PostgreSQL commits in parallel, so each namespace has its own. SQLite has one
/// writer, so all namespaces share the queue `None`.
type QueueKey = Option<StorageNamespace>;

struct QueuedWrite {
    namespace: StorageNamespace,
    write: EntryWrite,
    outcome_sender: oneshot::Sender<WriteOutcome>,
}

/// Queues writes, and runs one commit task for each queue.
pub(super) struct GroupCommitter {
    database: Arc<LazyDatabase>,
    /// A queue exists exactly while its commit task runs. A submitter creates the queue and spawns
    /// the task under this lock, and the task removes its empty queue under it. So no write is left
    /// without a task, and a queue never has two.
    queues: Mutex<HashMap<QueueKey, Vec<QueuedWrite>>>,
    /// The bytes of data that each tenant may hold. The lock is held only to copy one number.
    tenant_limits: RwLock<HashMap<TenantName, u64>>,
}

impl GroupCommitter {
    pub(super) fn new(database: Arc<LazyDatabase>) -> Self {
        Self {
            database,
            queues: Mutex::default(),
            tenant_limits: RwLock::default(),
        }
    }

    pub(super) fn set_tenant_limit(&self, tenant: &TenantName, limit_bytes: u64) {
        self.tenant_limits
            .write()
            .insert(tenant.clone(), limit_bytes);
    }

    /// Queues `write`, and returns its outcome once its batch is committed.
    ///
    /// The commit runs in its own task, so cancelling this future does not abort the other writes
    /// of the batch.
    pub(super) async fn submit_write(
        self: &Arc<Self>,
        namespace: &StorageNamespace,
        write: EntryWrite,
    ) -> anyhow::Result<WriteOutcome> {
        let (outcome_sender, outcome_receiver) = oneshot::channel();
        let queued = QueuedWrite {
            namespace: namespace.clone(),
            write,
            outcome_sender,
        };
        let queue_key = if self.database.has_single_writer() {
            None
        } else {
            Some(namespace.clone())
        };
        match self.queues.lock().entry(queue_key) {
            Entry::Occupied(mut queue) => queue.get_mut().push(queued),
            Entry::Vacant(vacancy) => {
                let queue_key = vacancy.key().clone();
                vacancy.insert(vec![queued]);
                tokio::spawn(self.clone().drain_queue(queue_key));
            }
        }
        Ok(outcome_receiver.await?)
    }

    /// Commits batches until the queue is empty.
    async fn drain_queue(self: Arc<Self>, queue_key: QueueKey) {
        while let Some(batch) = self.take_batch(&queue_key) {
            let mut outcome_senders = Vec::with_capacity(batch.len());
            let mut writes_by_namespace = Vec::new();
            for (namespace, queued_writes) in group_by_namespace(batch) {
                let mut writes = Vec::with_capacity(queued_writes.len());
                for queued in queued_writes {
                    writes.push(queued.write);
                    outcome_senders.push(queued.outcome_sender);
                }
                writes_by_namespace.push((namespace, writes));
            }
            // Sending fails only if the submitter was cancelled.
            match self.commit_batch(writes_by_namespace).await {
                Ok(outcomes) => {
                    for (sender, outcome) in outcome_senders.into_iter().zip(outcomes) {
                        let _ = sender.send(outcome);
                    }
                }
                Err(error) => {
                    let error = StorageError::from(error);
                    for sender in outcome_senders {
                        let _ = sender.send(WriteOutcome::Rejected(error.clone()));
                    }
                }
            }
        }
    }

    /// Takes the next batch from the queue. If the queue is empty, removes it.
    fn take_batch(&self, queue_key: &QueueKey) -> Option<Vec<QueuedWrite>> {
        let mut queues = self.queues.lock();
        let queue = queues.get_mut(queue_key)?;
        // A cancelled call no longer counts against any limit, so its write is discarded too.
        queue.retain(|queued| !queued.outcome_sender.is_closed());
        if queue.is_empty() {
            queues.remove(queue_key);
            return None;
        }
        Some(select_batch(queue))
    }

    /// Applies all writes in one transaction, and returns their outcomes in the same order.
    async fn commit_batch(
        &self,
        writes_by_namespace: Vec<(StorageNamespace, Vec<EntryWrite>)>,
    ) -> anyhow::Result<Vec<WriteOutcome>> {
        let mut transaction = self.database.begin_transaction().await?;
        let mut outcomes = Vec::new();
        for (namespace, writes) in writes_by_namespace {
            let Some(mut locked) = namespace.acquire_lock(&mut transaction).await? else {
                for _ in writes {
                    let error = StorageError::Unavailable("the app's tenant was removed".into());
                    outcomes.push(WriteOutcome::Rejected(error));
                }
                continue;
            };
            let limit_bytes = self
                .compute_namespace_limit(&mut transaction, namespace.tenant(), locked.used_bytes())
                .await?;
            for write in writes {
                let outcome = locked
                    .apply_write(&mut transaction, write, limit_bytes)
                    .await?;
                outcomes.push(outcome);
            }
            locked.save_changes(&mut transaction).await?;
        }
        transaction.commit().await?;
        Ok(outcomes)
    }

    /// Returns the size up to which the limit of `tenant` lets a namespace of `namespace_bytes`
    /// grow.
    ///
    /// The tenant's other namespaces are not locked, so concurrent batches can exceed the limit by
    /// their own size.
    async fn compute_namespace_limit(
        &self,
        transaction: &mut WriteTransaction,
        tenant: &TenantName,
        namespace_bytes: usize,
    ) -> anyhow::Result<usize> {
        let Some(tenant_limit_bytes) = self.tenant_limits.read().get(tenant).copied() else {
            return Ok(usize::MAX);
        };
        let tenant_bytes = sum_tenant_bytes(transaction, tenant).await?;
        let other_apps_bytes = tenant_bytes.saturating_sub(namespace_bytes as u64);
        let limit_bytes = tenant_limit_bytes.saturating_sub(other_apps_bytes);
        Ok(usize::try_from(limit_bytes).unwrap_or(usize::MAX))
    }
}

/// Removes one batch from `queue`. If not all writes can be in it, it is filled round-robin from
/// the tenants, their apps and their users, so that a backlog delays only its owner.
fn select_batch(queue: &mut Vec<QueuedWrite>) -> Vec<QueuedWrite> {
    if count_batch_writes(queue) < queue.len() {
        interleave_groups(queue, |queued| {
            (queued.namespace.clone(), queued.write.owner.clone())
        });
        interleave_groups(queue, |queued| queued.namespace.clone());
        interleave_groups(queue, |queued| queued.namespace.tenant().clone());
    }
    let write_count = count_batch_writes(queue);
    queue.drain(..write_count).collect()
}

/// Returns how many writes from the start of `queue` form a batch.
fn count_batch_writes(queue: &[QueuedWrite]) -> usize {
    let mut write_count = 0;
    let mut batch_bytes = 0;
    for queued in queue.iter().take(MAX_BATCH_WRITES) {
        write_count += 1;
        batch_bytes += queued.write.value.as_ref().map_or(0, Vec::len);
        if batch_bytes >= MAX_CHUNK_BYTES {
            break;
        }
    }
    write_count
}

/// Reorders `queue` to have the first write of each group, then the second of each, and so on.
fn interleave_groups<K: Eq + Hash>(
    queue: &mut Vec<QueuedWrite>,
    get_group: impl Fn(&QueuedWrite) -> K,
) {
    let mut group_sizes = HashMap::<K, usize>::new();
    let mut ranked_writes = Vec::with_capacity(queue.len());
    for queued in queue.drain(..) {
        let rank = group_sizes.entry(get_group(&queued)).or_default();
        ranked_writes.push((*rank, queued));
        *rank += 1;
    }
    ranked_writes.sort_by_key(|(rank, _)| *rank);
    queue.extend(ranked_writes.into_iter().map(|(_, queued)| queued));
}

fn group_by_namespace(batch: Vec<QueuedWrite>) -> HashMap<StorageNamespace, Vec<QueuedWrite>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for queued in batch {
        let namespace = queued.namespace.clone();
        groups.entry(namespace).or_default().push(queued);
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{namespace::WriteCondition, tests::support::build_app_id};

    fn build_write(tenant: &str, app: &str, user: &str, value_bytes: usize) -> QueuedWrite {
        QueuedWrite {
            namespace: StorageNamespace::from_app(&build_app_id(tenant, app, "upload")),
            write: EntryWrite {
                owner: user.into(),
                key: format!("{tenant}/{app}/{user}"),
                value: Some(vec![0; value_bytes]),
                condition: WriteCondition::Unconditional,
                app_quota_bytes: usize::MAX,
            },
            outcome_sender: oneshot::channel().0,
        }
    }

    #[test]
    fn a_backlog_does_not_delay_another_tenant_app_or_user() {
        for (backlog_count, value_bytes) in [(1000, 1), (10, MAX_CHUNK_BYTES / 2)] {
            let mut queue: Vec<_> = (0..backlog_count)
                .map(|_| build_write("a", "busy", "one", value_bytes))
                .collect();
            queue.push(build_write("a", "busy", "two", 1));
            queue.push(build_write("a", "idle", "one", 1));
            queue.push(build_write("b", "busy", "one", 1));

            let batch = select_batch(&mut queue);
            assert!(!queue.is_empty());
            assert_eq!(batch.len() + queue.len(), backlog_count + 3);
            assert!(queue.iter().all(|queued| queued.write.key == "a/busy/one"));
        }
    }
}
