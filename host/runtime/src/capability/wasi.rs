//! The base of WASI 0.2: clocks, random numbers, streams and the granted directories. A guest has
//! no environment variables, no standard input and no sockets.

use std::sync::Arc;

use wasmpane_model::AppLimits;
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource, ResourceTable};
use wasmtime_wasi::filesystem::WasiFilesystemCtxView;
use wasmtime_wasi::p2::bindings::io::streams::{Host, HostOutputStream, OutputStream, StreamError};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView};

use crate::capability::filesystem::{AppDirectories, DirectoryQuota, FilesystemCapability};
use crate::capability::output::LogOutputStream;
use crate::capability::overrides::prepare_override;
use crate::capability::wasi_http::WasiHttpSender;
use crate::limits::{MAX_BUFFER_BYTES, compute_handle_limit};
use crate::logging::AppLogger;

/// Generating random bytes cannot be preempted. This many take about one time slice.
const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// The state of all WASI interfaces of one instance.
pub(crate) struct WasiState {
    context: WasiCtx,
    resource_table: ResourceTable,
    stdout: LogOutputStream,
    stderr: LogOutputStream,
    http_context: WasiHttpCtx,
    http_sender: WasiHttpSender,
    directory_quota: Option<Arc<DirectoryQuota>>,
    logger: Arc<AppLogger>,
}

impl WasiState {
    pub(crate) fn new(
        limits: &AppLimits,
        directories: &AppDirectories,
        http_sender: WasiHttpSender,
        logger: &Arc<AppLogger>,
    ) -> Self {
        let stdout = LogOutputStream::new(logger.clone());
        let stderr = LogOutputStream::new(logger.clone());
        let mut builder = WasiCtx::builder();
        builder
            .stdout(stdout.clone())
            .stderr(stderr.clone())
            .max_random_size(MAX_RANDOM_BYTES)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false);
        directories.add_preopens(&mut builder, logger);

        let mut resource_table = ResourceTable::new();
        resource_table.set_max_capacity(compute_handle_limit(limits));
        let mut http_context = WasiHttpCtx::new();
        http_context.set_field_size_limit(MAX_BUFFER_BYTES);
        Self {
            context: builder.build(),
            resource_table,
            stdout,
            stderr,
            http_context,
            http_sender,
            directory_quota: directories.quota.clone(),
            logger: logger.clone(),
        }
    }

    pub(crate) fn as_wasi_view(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.context,
            table: &mut self.resource_table,
        }
    }

    pub(crate) fn as_filesystem_capability(&mut self) -> FilesystemCapability<'_> {
        FilesystemCapability {
            view: WasiFilesystemCtxView {
                ctx: self.context.filesystem(),
                table: &mut self.resource_table,
            },
            quota: self.directory_quota.as_ref(),
            logger: &self.logger,
        }
    }

    pub(crate) fn as_http_view(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView {
            ctx: &mut self.http_context,
            table: &mut self.resource_table,
            hooks: &mut self.http_sender,
        }
    }

    pub(crate) fn count_handles(&self) -> usize {
        self.resource_table.len()
    }

    /// Logs any incomplete line of standard output and standard error.
    pub(crate) fn flush_output(&self) {
        self.stdout.flush_line();
        self.stderr.flush_line();
    }
}

/// Adds wasmtime's implementation of WASI, except `wasi:http`, with a bound on stream writes.
pub(crate) fn add_to_linker<T: WasiView + 'static>(linker: &mut Linker<T>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    let function = "[method]output-stream.write";
    prepare_override(linker, "io/streams", function)?.func_wrap(
        function,
        |mut store: StoreContextMut<'_, T>, (stream, bytes)| {
            Ok((write_stream(store.data_mut().ctx().table, stream, bytes)?,))
        },
    )
}

/// A stream can hold a write in host memory while the guest continues with the next stream. The
/// handle limit bounds that memory only if every type of stream bounds the size of a write.
fn write_stream(
    table: &mut ResourceTable,
    stream: Resource<OutputStream>,
    bytes: Vec<u8>,
) -> wasmtime::Result<Result<(), StreamError>> {
    wasmtime::ensure!(
        bytes.len() <= MAX_BUFFER_BYTES,
        "it wrote more than `check-write` allowed"
    );
    match table.write(stream, bytes) {
        Ok(()) => Ok(Ok(())),
        Err(error) => Ok(Err(table.convert_stream_error(error)?)),
    }
}
