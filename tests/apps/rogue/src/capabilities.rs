//! Tools that access the network, the environment and files.

use std::collections::BTreeMap;
use std::net::{TcpListener, TcpStream, ToSocketAddrs, UdpSocket};

use wasip2::filesystem::preopens;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, Method, OutgoingBody, OutgoingRequest, Scheme};
use wasmpane_sdk::{Result, http, tool};

/// Sends a request with `fetch`, and returns the status and the body.
#[tool]
pub fn send(
    url: String,
    method: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    body: Option<String>,
) -> Result<String> {
    let mut request =
        http::Request::new(method.as_deref().unwrap_or("GET"), url).body(body.unwrap_or_default());
    request.headers.extend(headers.into_iter().flatten());
    let response = request.send()?;
    Ok(format!("{} {}", response.status, response.text()))
}

/// The same with `wasi:http`, for an `http:` URL with a path. With a body it is a `POST`.
#[tool]
pub fn send_wasi(url: &str, body: Option<String>) -> Result<String> {
    let (authority, path) = url
        .trim_start_matches("http://")
        .split_once('/')
        .ok_or("no path")?;
    let request = OutgoingRequest::new(Fields::new());
    let method = if body.is_some() {
        Method::Post
    } else {
        Method::Get
    };
    let set = request
        .set_method(&method)
        .and(request.set_scheme(Some(&Scheme::Http)));
    set.and(request.set_authority(Some(authority)))
        .and(request.set_path_with_query(Some(&format!("/{path}"))))
        .or(Err("bad URL"))?;
    let outgoing = request.body().or(Err("no body"))?;
    let pending = outgoing_handler::handle(request, None)?;
    if let Some(body) = body {
        outgoing
            .write()
            .or(Err("no stream"))?
            .blocking_write_and_flush(body.as_bytes())?;
    }
    // If the request was denied this fails too, with a less specific error.
    let _ = OutgoingBody::finish(outgoing, None);
    pending.subscribe().block();
    let response = pending.get().ok_or("not ready")?.or(Err("taken"))??;
    let incoming = response.consume().or(Err("consumed"))?;
    let text = std::io::read_to_string(incoming.stream().or(Err("no stream"))?)?;
    Ok(format!("{} {text}", response.status()))
}

/// Returns the names of the response headers of a `fetch`, separated by spaces.
#[tool]
pub fn fetch_header_names(url: String) -> Result<String> {
    let headers = http::get(url).send()?.headers;
    Ok(Vec::from_iter(headers.into_iter().map(|(name, _)| name)).join(" "))
}

/// Tries each use of sockets on a loopback port, and names those that worked.
#[tool]
pub fn connect(port: u16) -> String {
    let attempts = [
        ("connect", TcpStream::connect(("127.0.0.1", port)).is_ok()),
        ("listen", TcpListener::bind("127.0.0.1:0").is_ok()),
        ("udp", UdpSocket::bind("127.0.0.1:0").is_ok()),
        ("lookup", ("localhost", port).to_socket_addrs().is_ok()),
    ];
    format!(
        "{:?}",
        attempts
            .iter()
            .filter(|(_, worked)| *worked)
            .map(|(name, _)| name)
            .collect::<Vec<_>>()
    )
}

/// Shows the variables, the arguments and the standard input.
#[tool]
pub fn environment() -> Result<String> {
    let input = std::io::read_to_string(std::io::stdin())?;
    Ok(format!(
        "{:?} {:?} {input:?}",
        std::env::vars().collect::<Vec<_>>(),
        std::env::args().collect::<Vec<_>>()
    ))
}

/// Writes a file.
#[tool]
pub fn write(path: &str, text: &str) -> Result<&'static str> {
    std::fs::write(path, text)?;
    Ok("written")
}

/// Makes a symbolic link in the app's directory.
#[tool]
pub fn link(target: &str, name: &str) -> Result<()> {
    let (directory, _) = preopens::get_directories().pop().ok_or("no directory")?;
    Ok(directory.symlink_at(target, name)?)
}
