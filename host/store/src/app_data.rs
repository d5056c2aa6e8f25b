//! Lists, exports, imports, moves and deletes all the data of an app. Each operation is atomic, and
//! safe while servers use the database.

use std::{
    io::{BufRead, Write},
    sync::Arc,
};

use anyhow::{Context, ensure};
use wasmpane_model::{AppId, TenantId, TenantName};

use crate::{
    audit_log::AuditLog,
    changes::TenantChange,
    database::{LazyDatabase, SqlStatement, WriteTransaction},
    export_format::ExportedEntry,
    garbage::{StagedRowSet, collect_garbage},
    import::{merge_pending_import, stage_entries},
    namespace::{LockedNamespace, StorageNamespace},
    rejection::StoreRejection,
    tenant_identity::{build_removal_rejection, lock_tenant},
};

/// The size of one app's data.
#[derive(Clone, Debug, PartialEq)]
pub struct AppDataSize {
    /// The app that owns the data.
    pub app: AppId,
    /// The bytes that count against the app's quota, including the data of its users.
    pub size_bytes: u64,
}

/// Bulk operations on the data of apps.
pub struct AppDataRepository {
    database: Arc<LazyDatabase>,
    audit_log: AuditLog,
}

impl AppDataRepository {
    pub(crate) fn new(database: Arc<LazyDatabase>, audit_log: AuditLog) -> Self {
        Self {
            database,
            audit_log,
        }
    }

    /// Returns every app of `tenant` that has data, whether or not it is being served.
    pub async fn list_apps(&self, tenant: &TenantName) -> anyhow::Result<Vec<AppId>> {
        let sizes = self.list_sizes(tenant).await?;
        Ok(sizes.into_iter().map(|size| size.app).collect())
    }

    /// Returns the size of every app of `tenant` that has data, sorted by name and source.
    pub async fn list_sizes(&self, tenant: &TenantName) -> anyhow::Result<Vec<AppDataSize>> {
        let sql = "SELECT tenant_id, app, source, bytes FROM namespaces
                   WHERE tenant = $1 AND (bytes > 0 OR import_id IS NOT NULL) ORDER BY app, source";
        self.select_sizes(sql, tenant).await
    }

    /// Like [`Self::list_sizes`], but includes the apps whose storage exists and is empty.
    pub async fn list_namespaces(&self, tenant: &TenantName) -> anyhow::Result<Vec<AppDataSize>> {
        let sql = "SELECT tenant_id, app, source, bytes FROM namespaces
                   WHERE tenant = $1 ORDER BY app, source";
        self.select_sizes(sql, tenant).await
    }

    async fn select_sizes(
        &self,
        sql: &'static str,
        tenant: &TenantName,
    ) -> anyhow::Result<Vec<AppDataSize>> {
        if !self.database.is_created() {
            return Ok(Vec::new());
        }
        let rows: Vec<(i64, String, String, i64)> = SqlStatement::new(sql)
            .bind_text(tenant)
            .fetch_all(&mut self.database.acquire_reader().await?)
            .await?;
        let mut sizes = Vec::with_capacity(rows.len());
        for (tenant_id, name, source, size_bytes) in rows {
            sizes.push(AppDataSize {
                app: AppId {
                    tenant: tenant.clone(),
                    tenant_id: TenantId(tenant_id),
                    name: name.parse()?,
                    source: source.into(),
                },
                size_bytes: size_bytes.try_into()?,
            });
        }
        Ok(sizes)
    }

    /// Writes each entry of `app` to `output` as one line of JSON, sorted by user and key.
    ///
    /// `output` is written synchronously, on the calling task.
    pub async fn export_data(&self, app: &AppId, mut output: impl Write) -> anyhow::Result<()> {
        // While an import is being merged, this returns only a row of nulls.
        let sql = "SELECT owner, key, value FROM entries WHERE space =
                     (SELECT space FROM namespaces
                      WHERE id = $1 AND tenant_id = $2 AND import_id IS NULL)
                   UNION ALL SELECT NULL, NULL, NULL FROM namespaces
                   WHERE id = $1 AND tenant_id = $2 AND import_id IS NOT NULL
                   ORDER BY 1, 2";
        let namespace = StorageNamespace::from_app(app);
        loop {
            let mut is_import_pending = false;
            let write_row = |row: (Option<String>, Option<Vec<u8>>, Option<Vec<u8>>)| {
                let (Some(owner), Some(key), Some(value)) = row else {
                    is_import_pending = true;
                    return Ok(());
                };
                let key = String::from_utf8(key)?;
                let entry = ExportedEntry { owner, key, value };
                Ok(writeln!(output, "{}", entry.into_json_line()?)?)
            };
            namespace
                .build_statement(sql)
                .visit_rows(&mut self.database.acquire_reader().await?, write_row)
                .await?;
            if !is_import_pending {
                return Ok(output.flush()?);
            }
            merge_pending_import(&self.database, &namespace).await?;
        }
    }

    /// Sets the entries of the export `input` in `app`, regardless of quotas, and returns their
    /// number. Entries with other keys remain.
    ///
    /// `input` is read synchronously, on the calling task.
    ///
    /// # Errors
    ///
    /// Fails, and imports nothing, if a line is not a valid entry.
    pub async fn import_data(
        &self,
        app: &AppId,
        input: impl BufRead,
        actor: &str,
    ) -> anyhow::Result<usize> {
        let entries = read_entries(input)?;
        let entry_count = entries.len();

        let staged = StagedRowSet::begin_staging(&self.database).await?;
        let result = self.publish_import(app, &staged, entries, actor).await;
        if result.is_err() {
            staged.discard_rows(&self.database).await;
        }
        collect_garbage(&self.database).await;
        result?;
        merge_pending_import(&self.database, &StorageNamespace::from_app(app))
            .await
            .context(
                "the import is committed, and the app's next storage operation completes it",
            )?;
        Ok(entry_count)
    }

    /// Stages `entries` in `staged`, and commits the import without merging it.
    pub(crate) async fn publish_import(
        &self,
        app: &AppId,
        staged: &StagedRowSet,
        entries: Vec<ExportedEntry>,
        actor: &str,
    ) -> anyhow::Result<()> {
        let action = format!("import {} entries into {}", entries.len(), app.name);
        stage_entries(&self.database, staged, entries).await?;
        let namespace = StorageNamespace::from_app(app);
        loop {
            let mut transaction = self.begin_data_change(app, actor, &action).await?;
            let mut locked = lock_namespace(&mut transaction, &namespace).await?;
            if locked.import_id().is_none() {
                staged.publish_rows(&mut transaction).await?;
                locked.set_import_id(Some(staged.id.clone()));
                locked.save_changes(&mut transaction).await?;
                return transaction.commit().await;
            }
            // An earlier import comes first. Merging it needs the locks of this transaction.
            drop(transaction);
            merge_pending_import(&self.database, &namespace).await?;
        }
    }

    /// Creates the empty storage of `app`, unless it has storage.
    pub async fn create_namespace(&self, app: &AppId, actor: &str) -> anyhow::Result<()> {
        let action = format!("initialize data of {} from {}", app.name, app.source);
        let mut transaction = self.begin_data_change(app, actor, &action).await?;
        let namespace = StorageNamespace::from_app(app);
        lock_namespace(&mut transaction, &namespace).await?;
        transaction.commit().await
    }

    /// Moves all data of the app `from` to the app `to`.
    ///
    /// # Errors
    ///
    /// Fails with [`StoreRejection::Conflict`] if `to` has data.
    pub async fn move_data(&self, from: &AppId, to: &AppId, actor: &str) -> anyhow::Result<()> {
        let action = format!(
            "move data of {} from {} to {} from {}",
            from.name, from.source, to.name, to.source
        );
        let mut transaction = self.begin_data_change(to, actor, &action).await?;
        let source_namespace = StorageNamespace::from_app(from);
        let destination_namespace = StorageNamespace::from_app(to);
        let source = lock_namespace(&mut transaction, &source_namespace).await?;
        let destination = lock_namespace(&mut transaction, &destination_namespace).await?;
        ensure!(
            destination.used_bytes() == 0 && destination.import_id().is_none(),
            StoreRejection::Conflict(format!(
                "{} from {} has data already; export or delete that first",
                to.name, to.source
            ))
        );
        source.move_entries(&mut transaction, destination).await?;
        transaction.commit().await
    }

    /// Deletes the data of `app` and of all its users.
    pub async fn delete_data(&self, app: &AppId, actor: &str) -> anyhow::Result<()> {
        let action = format!("delete data of {}", app.name);
        let mut transaction = self.begin_data_change(app, actor, &action).await?;
        let namespace = StorageNamespace::from_app(app);
        if let Some(locked) = namespace.lock_existing(&mut transaction).await? {
            locked.delete_namespace(&mut transaction).await?;
        }
        transaction.commit().await?;
        collect_garbage(&self.database).await;
        Ok(())
    }

    /// Begins an audited transaction. Servers then reload the manifest of `app`, because a
    /// manifest can depend on the app's data.
    async fn begin_data_change(
        &self,
        app: &AppId,
        actor: &str,
        action: &str,
    ) -> anyhow::Result<WriteTransaction> {
        let change = TenantChange::Manifest(app.name.clone());
        let mut transaction = self
            .audit_log
            .begin_transaction(&app.tenant, actor, action, change)
            .await?;
        lock_tenant(&mut transaction, &app.tenant, app.tenant_id).await?;
        Ok(transaction)
    }
}

/// Locks `namespace`, and creates it if it is missing.
async fn lock_namespace<'a>(
    transaction: &mut WriteTransaction,
    namespace: &'a StorageNamespace,
) -> anyhow::Result<LockedNamespace<'a>> {
    let locked = namespace.acquire_lock(transaction).await?;
    Ok(locked.ok_or_else(|| build_removal_rejection(namespace.tenant()))?)
}

fn read_entries(input: impl BufRead) -> anyhow::Result<Vec<ExportedEntry>> {
    let mut entries = Vec::new();
    for (line_number, line) in (1_u64..).zip(input.lines()) {
        let describe_error = || format!("line {line_number} is not an entry; nothing was imported");
        let line = line.with_context(describe_error)?;
        if let Some(entry) = ExportedEntry::from_json_line(&line).with_context(describe_error)? {
            entries.push(entry);
        }
    }
    Ok(entries)
}
