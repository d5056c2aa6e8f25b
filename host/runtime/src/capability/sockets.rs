//! `wasi:sockets`, which is always denied. It must link, because Python imports it whether the app
//! uses it or not. The WASI context denies sockets too; these overrides also log the attempt.

use wasmtime::StoreContextMut;
use wasmtime::component::{ComponentNamedList, Lift, Linker, Resource};
use wasmtime_wasi::p2::bindings::sockets::ip_name_lookup::ResolveAddressStream;
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddressFamily, Network};
use wasmtime_wasi::p2::bindings::sockets::tcp::TcpSocket;
use wasmtime_wasi::p2::bindings::sockets::udp::UdpSocket;

use crate::capability::overrides::prepare_override;
use crate::logging::AppLogger;

const SOCKET_DENIAL: &str =
    "sockets cannot be granted; the app must use its SDK's HTTP client instead";

/// Replaces wasmtime's functions that create a socket or resolve a name, which must already be in
/// `linker`.
pub(crate) fn add_to_linker<T: 'static>(
    linker: &mut Linker<T>,
    get_logger: fn(&T) -> &AppLogger,
) -> wasmtime::Result<()> {
    deny_function::<T, (IpAddressFamily,), TcpSocket>(
        linker,
        "sockets/tcp-create-socket",
        "create-tcp-socket",
        get_logger,
    )?;
    deny_function::<T, (IpAddressFamily,), UdpSocket>(
        linker,
        "sockets/udp-create-socket",
        "create-udp-socket",
        get_logger,
    )?;
    deny_function::<T, (Resource<Network>, String), ResolveAddressStream>(
        linker,
        "sockets/ip-name-lookup",
        "resolve-addresses",
        get_logger,
    )
}

/// Makes `function`, which takes `Params` and creates a `Created` resource, return `access-denied`.
fn deny_function<T: 'static, Params: ComponentNamedList + Lift + 'static, Created: 'static>(
    linker: &mut Linker<T>,
    interface: &str,
    function: &str,
    get_logger: fn(&T) -> &AppLogger,
) -> wasmtime::Result<()> {
    prepare_override(linker, interface, function)?.func_wrap(
        function,
        move |store: StoreContextMut<'_, T>, _: Params| {
            get_logger(store.data()).log_denial(SOCKET_DENIAL);
            Ok((Err::<Resource<Created>, _>(ErrorCode::AccessDenied),))
        },
    )
}
