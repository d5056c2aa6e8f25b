//! Starts a browser process, and exchanges DevTools messages with it.
//!
//! A DevTools port has no authentication, so any user of the machine could read the page's token
//! through it. Pipes are private to the two processes. Windows cannot pass them as the file
//! descriptors that the browser expects, and uses the port.

use std::{ffi::OsString, path::Path, process::Stdio};

use anyhow::{Context, bail};
use futures_util::{SinkExt, StreamExt};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Split},
    net::TcpStream,
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
};
use tokio_websockets::{ClientBuilder, MaybeTlsStream, Message, WebSocketStream};

/// Runs the program `$0` with standard input and output moved to the file descriptors 3 and 4.
/// `Command` has no safe way to pass a descriptor above 2.
const PIPE_LAUNCH_SCRIPT: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#;
/// Ends each message on a pipe.
const MESSAGE_TERMINATOR: u8 = 0;
/// A command with no effect, whose ID no other command has. Its reply shows that the browser runs.
const STARTUP_COMMAND: &str = r#"{"id":0,"method":"Browser.getVersion"}"#;

pub(crate) enum DevToolsTransport {
    Pipes {
        commands: ChildStdin,
        messages: Split<BufReader<ChildStdout>>,
    },
    WebSocket(Box<WebSocketStream<MaybeTlsStream<TcpStream>>>),
}

impl DevToolsTransport {
    /// Starts `executable` with `arguments`, and connects to it. Dropping the returned process
    /// kills it.
    pub(crate) async fn start_browser(
        executable: &Path,
        arguments: &[OsString],
    ) -> anyhow::Result<(Child, Self)> {
        if cfg!(unix) {
            Self::start_with_pipes(executable, arguments).await
        } else {
            Self::start_with_port(executable, arguments).await
        }
    }

    async fn start_with_pipes(
        executable: &Path,
        arguments: &[OsString],
    ) -> anyhow::Result<(Child, Self)> {
        let mut process = Command::new("/bin/sh")
            .args(["-c", PIPE_LAUNCH_SCRIPT])
            .arg(executable)
            .arg("--remote-debugging-pipe")
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let stdout = process.stdout.take().context("stdout is not piped")?;
        let stderr = process.stderr.take().context("stderr is not piped")?;
        let mut transport = Self::Pipes {
            commands: process.stdin.take().context("stdin is not piped")?,
            messages: BufReader::new(stdout).split(MESSAGE_TERMINATOR),
        };
        let stderr_task = tokio::spawn(read_output(stderr));
        if transport.send_message(STARTUP_COMMAND).await.is_err()
            || transport.receive_message().await.is_err()
        {
            let output = stderr_task.await?;
            bail!("it exited before it opened its DevTools endpoint{output}");
        }
        Ok((process, transport))
    }

    async fn start_with_port(
        executable: &Path,
        arguments: &[OsString],
    ) -> anyhow::Result<(Child, Self)> {
        let mut process = Command::new(executable)
            .arg("--remote-debugging-port=0")
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let stderr = process.stderr.take().context("stderr is not piped")?;
        let devtools_url = read_devtools_url(stderr).await?;
        let (socket, _) = ClientBuilder::new().uri(&devtools_url)?.connect().await?;
        Ok((process, Self::WebSocket(Box::new(socket))))
    }

    pub(crate) async fn send_message(&mut self, json: &str) -> anyhow::Result<()> {
        match self {
            Self::Pipes { commands, .. } => {
                commands.write_all(json.as_bytes()).await?;
                commands.write_u8(MESSAGE_TERMINATOR).await?;
            }
            Self::WebSocket(socket) => socket.send(Message::text(json.to_owned())).await?,
        }
        Ok(())
    }

    /// Returns the JSON of the next reply or event. Fails if the browser has exited.
    pub(crate) async fn receive_message(&mut self) -> anyhow::Result<Vec<u8>> {
        match self {
            Self::Pipes { messages, .. } => {
                if let Some(json) = messages.next_segment().await? {
                    return Ok(json);
                }
            }
            Self::WebSocket(socket) => {
                while let Some(message) = socket.next().await {
                    if let Some(json) = message?.as_text() {
                        return Ok(json.into());
                    }
                }
            }
        }
        bail!("the browser exited unexpectedly")
    }
}

/// Reads `stderr` until the browser exits, because a full pipe would block it. Returns its first
/// lines, each preceded by a line break.
async fn read_output(stderr: ChildStderr) -> String {
    const MAX_OUTPUT_BYTES: usize = 16 << 10;
    let mut lines = BufReader::new(stderr).split(b'\n');
    let mut output = String::new();
    while let Ok(Some(line)) = lines.next_segment().await {
        if output.len() < MAX_OUTPUT_BYTES {
            output += &format!("\n{}", String::from_utf8_lossy(&line));
        }
    }
    output
}

/// Reads the browser's standard error until it prints the URL of its DevTools endpoint.
async fn read_devtools_url(stderr: ChildStderr) -> anyhow::Result<String> {
    let mut lines = BufReader::new(stderr).lines();
    let mut output = String::new();
    while let Some(line) = lines.next_line().await? {
        if let Some(url) = line.strip_prefix("DevTools listening on ") {
            // A full pipe would block the browser. This task ends when the browser exits.
            let mut stderr = lines.into_inner();
            tokio::spawn(async move { tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await });
            return Ok(url.into());
        }
        output += &format!("\n{line}");
    }
    bail!("it exited before it opened its DevTools endpoint{output}")
}
