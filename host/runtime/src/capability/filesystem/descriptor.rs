//! Wraps the methods of `descriptor` that open a handle, add data or create a link.

use std::fs::File;
use std::sync::Arc;

use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::filesystem::WasiFilesystemCtxView;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Descriptor, DescriptorFlags, DescriptorType, DirectoryEntryStream, ErrorCode, HostDescriptor,
    OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynOutputStream, FsError, FsResult};

use crate::capability::filesystem::quota::{
    BLOCK_BYTES, DirectoryQuota, DirectoryQuotaExceeded, DirectoryQuotaGuard,
};
use crate::capability::filesystem::stream::{ChargedFileStream, ChargedFileWriter};
use crate::capability::overrides::prepare_override;
use crate::logging::AppLogger;

/// An instance with this many handles of any type cannot open a file, so that it cannot exhaust the
/// host's file descriptors.
const MAX_HANDLES_FOR_OPEN: usize = 128;
/// Each listing holds all the names in its directory. A tree traversal needs one per level.
const MAX_OPEN_LISTINGS: usize = 32;

type DescriptorHandle = Resource<Descriptor>;

/// The state that the interface uses.
pub(crate) struct FilesystemCapability<'a> {
    /// Wasmtime's implementation.
    pub(crate) view: WasiFilesystemCtxView<'a>,
    /// `None` if no directory is writable.
    pub(crate) quota: Option<&'a Arc<DirectoryQuota>>,
    pub(crate) logger: &'a Arc<AppLogger>,
}

/// Wraps wasmtime's methods, which must already be in `linker`.
pub(crate) fn add_to_linker<T: Send + 'static>(
    linker: &mut Linker<T>,
    get_capability: fn(&mut T) -> FilesystemCapability<'_>,
) -> wasmtime::Result<()> {
    /// Replaces the WIT method `$name` with the method of `FilesystemCapability`.
    macro_rules! override_method {
        ($name:literal, $method:ident($($param:ident),*)) => {
            let function = concat!("[method]descriptor.", $name);
            prepare_override(linker, "filesystem/types", function)?.func_wrap_async(
                function,
                move |mut store: StoreContextMut<'_, T>, ($($param,)*)| {
                    Box::new(async move {
                        let mut capability = get_capability(store.data_mut());
                        Ok((convert_result(capability.$method($($param),*).await)?,))
                    })
                },
            )?;
        };
    }
    override_method!(
        "open-at",
        open_path(directory, path_flags, path, open_flags, flags)
    );
    override_method!("read-directory", read_directory(directory));
    override_method!("create-directory-at", create_directory(directory, path));
    override_method!("symlink-at", deny_symlink(directory, target, path));
    override_method!(
        "link-at",
        create_hard_link(directory, flags, path, new_directory, new_path)
    );
    override_method!(
        "rename-at",
        rename_path(directory, path, new_directory, new_path)
    );
    override_method!("set-size", set_size(file, length));
    override_method!("write", write_bytes(file, bytes, offset));
    override_method!("write-via-stream", open_write_stream(file, offset));
    override_method!("append-via-stream", open_append_stream(file));
    Ok(())
}

/// The outer error traps the guest; the inner error is returned to it.
fn convert_result<T>(result: FsResult<T>) -> wasmtime::Result<Result<T, ErrorCode>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(error) => Ok(Err(error.downcast()?)),
    }
}

impl FilesystemCapability<'_> {
    async fn open_path(
        &mut self,
        directory: DescriptorHandle,
        path_flags: PathFlags,
        path: String,
        open_flags: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<DescriptorHandle> {
        if self.view.table.len() >= MAX_HANDLES_FOR_OPEN {
            self.logger.log_denial(&format!(
                "{path:?} was not opened, as the instance has {MAX_HANDLES_FOR_OPEN} handles open"
            ));
            return Err(ErrorCode::Quota.into());
        }
        let mut _guard = None;
        if open_flags.contains(OpenFlags::CREATE) && self.quota.is_some() {
            let guard = self.lock_quota().await?;
            let is_new = self
                .find_entry_type(&directory, path_flags, &path)
                .await
                .is_none();
            let growth_bytes = if is_new { BLOCK_BYTES } else { 0 };
            _guard = Some(guard.charge_bytes(growth_bytes, self.logger).await?);
        }

        let result = self
            .view
            .open_at(directory, path_flags, path.clone(), open_flags, flags)
            .await;
        let descriptor = match convert_result(result).map_err(FsError::trap)? {
            Ok(descriptor) => descriptor,
            Err(error_code) => {
                if matches!(error_code, ErrorCode::NotPermitted | ErrorCode::ReadOnly) {
                    self.logger.log_denial(&format!(
                        "{path:?} was not opened: it leads out of its directory, or the directory \
                         is not writable in allow.dirs"
                    ));
                }
                return Err(error_code.into());
            }
        };
        if let Some(quota) = self.quota
            && let Ok(file) = self.get_writable_file(&descriptor)
        {
            quota.track_open_file(&file);
        }
        Ok(descriptor)
    }

    async fn read_directory(
        &mut self,
        directory: DescriptorHandle,
    ) -> FsResult<Resource<DirectoryEntryStream>> {
        if self.count_open_listings() >= MAX_OPEN_LISTINGS {
            self.logger.log_denial(&format!(
                "a directory was not listed, as the instance has {MAX_OPEN_LISTINGS} listings open"
            ));
            return Err(ErrorCode::Quota.into());
        }
        self.view.read_directory(directory).await
    }

    async fn create_directory(
        &mut self,
        directory: DescriptorHandle,
        path: String,
    ) -> FsResult<()> {
        let guard = self.lock_quota().await?;
        // `mkdir -p` relies on the error for an existing directory, also when the quota is used up.
        let is_new = self
            .find_entry_type(&directory, PathFlags::empty(), &path)
            .await
            .is_none();
        let growth_bytes = if is_new { BLOCK_BYTES } else { 0 };
        let _guard = guard.charge_bytes(growth_bytes, self.logger).await?;
        self.view.create_directory_at(directory, path).await
    }

    /// Wasmtime keeps a guest from following a link out of its directory, but another program that
    /// uses the directory would follow it. No target is safe, because a later rename of a parent
    /// directory changes what a relative target means.
    async fn deny_symlink(&mut self, _: DescriptorHandle, _: String, path: String) -> FsResult<()> {
        self.logger.log_denial(&format!(
            "{path:?} was not created: an app cannot create symbolic links"
        ));
        Err(ErrorCode::NotPermitted.into())
    }

    async fn create_hard_link(
        &mut self,
        directory: DescriptorHandle,
        path_flags: PathFlags,
        path: String,
        new_directory: DescriptorHandle,
        new_path: String,
    ) -> FsResult<()> {
        let guard = self.lock_quota().await?;
        self.reject_symlink(&directory, &path).await?;
        let _guard = guard.charge_bytes(BLOCK_BYTES, self.logger).await?;
        self.view
            .link_at(directory, path_flags, path, new_directory, new_path)
            .await
    }

    async fn rename_path(
        &mut self,
        directory: DescriptorHandle,
        path: String,
        new_directory: DescriptorHandle,
        new_path: String,
    ) -> FsResult<()> {
        let _guard = self.lock_quota().await?;
        self.reject_symlink(&directory, &path).await?;
        self.view
            .rename_at(directory, path, new_directory, new_path)
            .await
    }

    async fn set_size(&mut self, file: DescriptorHandle, length: u64) -> FsResult<()> {
        let _guard = self.charge_file_length(&file, length).await?;
        self.view.set_size(file, length).await
    }

    async fn write_bytes(
        &mut self,
        file: DescriptorHandle,
        bytes: Vec<u8>,
        offset: u64,
    ) -> FsResult<u64> {
        let end_offset = offset.saturating_add(bytes.len() as u64);
        let _guard = self.charge_file_length(&file, end_offset).await?;
        self.view.write(file, bytes, offset).await
    }

    async fn open_write_stream(
        &mut self,
        file: DescriptorHandle,
        offset: u64,
    ) -> FsResult<Resource<DynOutputStream>> {
        self.open_charged_stream(file, Some(offset))
    }

    async fn open_append_stream(
        &mut self,
        file: DescriptorHandle,
    ) -> FsResult<Resource<DynOutputStream>> {
        self.open_charged_stream(file, None)
    }

    /// Opens a stream that writes at `offset`, or that appends if there is none.
    fn open_charged_stream(
        &mut self,
        descriptor: DescriptorHandle,
        offset: Option<u64>,
    ) -> FsResult<Resource<DynOutputStream>> {
        let file = self.get_writable_file(&descriptor)?;
        let quota = self.quota.ok_or(ErrorCode::NotPermitted)?.clone();
        let stream = match offset {
            Some(offset) => self.view.write_via_stream(descriptor, offset)?,
            None => self.view.append_via_stream(descriptor)?,
        };
        let writer = ChargedFileWriter {
            stream: self.view.table.delete(stream)?,
            file,
            offset,
            quota,
            logger: self.logger.clone(),
        };
        let stream: DynOutputStream = Box::new(ChargedFileStream::Ready(writer));
        Ok(self.view.table.push(stream)?)
    }

    /// Fails as wasmtime does for a read-only directory if the app has no writable one.
    async fn lock_quota(&mut self) -> FsResult<DirectoryQuotaGuard> {
        let quota = self.quota.ok_or(ErrorCode::NotPermitted)?;
        Ok(quota.acquire_lock().await)
    }

    /// Charges for extending the file of `descriptor` to `length`, if it is shorter.
    async fn charge_file_length(
        &mut self,
        descriptor: &DescriptorHandle,
        length: u64,
    ) -> FsResult<DirectoryQuotaGuard> {
        let file = self.get_writable_file(descriptor)?;
        let guard = self.lock_quota().await?;
        Ok(guard
            .charge_file_growth(&file, |_| length, self.logger)
            .await?)
    }

    /// Fails unless `descriptor` is a file in a writable directory.
    fn get_writable_file(&self, descriptor: &DescriptorHandle) -> FsResult<Arc<File>> {
        match self.view.table.get(descriptor)? {
            Descriptor::File(file) if file.perms.write_not_permitted() => {
                Err(ErrorCode::NotPermitted.into())
            }
            Descriptor::File(file) => Ok(file.file.clone()),
            Descriptor::Dir(_) => Err(ErrorCode::BadDescriptor.into()),
        }
    }

    /// Fails if `path` is a symbolic link. Giving it another path would create a new link.
    async fn reject_symlink(&mut self, directory: &DescriptorHandle, path: &str) -> FsResult<()> {
        // A trailing slash would make the lookup follow the link.
        let path = path.trim_end_matches('/');
        let entry_type = self
            .find_entry_type(directory, PathFlags::empty(), path)
            .await;
        if entry_type == Some(DescriptorType::SymbolicLink) {
            self.logger.log_denial(&format!(
                "{path:?} was not renamed or linked: an app cannot create symbolic links"
            ));
            return Err(ErrorCode::NotPermitted.into());
        }
        Ok(())
    }

    async fn find_entry_type(
        &mut self,
        directory: &DescriptorHandle,
        path_flags: PathFlags,
        path: &str,
    ) -> Option<DescriptorType> {
        let directory = Resource::new_borrow(directory.rep());
        let result = self.view.stat_at(directory, path_flags, path.into()).await;
        Some(result.ok()?.type_)
    }

    fn count_open_listings(&mut self) -> usize {
        let resources = self.view.table.iter();
        resources
            .filter(|(_, resource)| resource.entry().is::<DirectoryEntryStream>())
            .count()
    }
}

impl From<DirectoryQuotaExceeded> for FsError {
    fn from(_: DirectoryQuotaExceeded) -> Self {
        ErrorCode::InsufficientSpace.into()
    }
}
