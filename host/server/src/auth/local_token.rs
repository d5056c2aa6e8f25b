//! The credential of the local user over HTTP, and its file in the data directory.
//!
//! A loopback connection does not identify its sender, who may be another user of the machine or a
//! remote client behind a reverse proxy. The ability to read a private file does.

use std::{fs, io::Write, path::Path};

use anyhow::{Context, ensure};
use aws_lc_rs::constant_time::verify_slices_are_equal;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::HeaderMap;
use tempfile::NamedTempFile;
use wasmpane_model::{Secret, files::create_private_directory, generate_random_bytes};

use crate::auth::bearer::extract_bearer_token;

const TOKEN_FILE_NAME: &str = "token";
const RANDOM_BYTE_COUNT: usize = 32;

/// A bearer token whose holder is [`Caller::Local`](wasmpane_model::Caller::Local) at the
/// endpoints of the default tenant.
///
/// Its text needs no escaping in a URL, a header or a shell command.
#[derive(Clone, Debug)]
pub struct LocalToken(Secret);

impl LocalToken {
    /// The prefix of every local token, by which people and secret scanners recognize one.
    pub const PREFIX: &str = "wpl_";

    /// Generates a token that is not stored.
    pub fn generate() -> Self {
        let random_bytes = generate_random_bytes::<RANDOM_BYTE_COUNT>();
        let encoded_bytes = BASE64_URL_SAFE_NO_PAD.encode(random_bytes);
        Self(Secret::new(&format!("{}{encoded_bytes}", Self::PREFIX)))
    }

    /// Reads the token of `data_directory`. If there is none, this first creates it with mode 0600.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be created or read, if it does not contain a token, or if every
    /// user of the machine can access it.
    pub fn load_or_create(data_directory: &Path) -> anyhow::Result<Self> {
        let path = data_directory.join(TOKEN_FILE_NAME);
        if !path.exists() {
            create_token_file(data_directory, &path)
                .with_context(|| format!("cannot create the token file {}", path.display()))?;
        }
        read_token_file(&path)
            .with_context(|| format!("cannot use the token file {}", path.display()))
    }

    /// Returns the token's text.
    pub fn expose_secret(&self) -> &str {
        self.0.expose_secret()
    }

    /// Returns whether `candidate` is this token. The comparison takes constant time.
    pub fn matches_token(&self, candidate: &str) -> bool {
        verify_slices_are_equal(candidate.as_bytes(), self.expose_secret().as_bytes()).is_ok()
    }

    /// Returns whether `headers` have this token as their bearer credential.
    pub fn matches_headers(&self, headers: &HeaderMap) -> bool {
        extract_bearer_token(headers).is_some_and(|candidate| self.matches_token(candidate))
    }
}

fn create_token_file(data_directory: &Path, path: &Path) -> std::io::Result<()> {
    create_private_directory(data_directory)?;
    // A temporary file has mode 0600 from its creation, and no reader sees partial contents.
    let mut file = NamedTempFile::new_in(data_directory)?;
    writeln!(file, "{}", LocalToken::generate().expose_secret())?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        // If several processes race, one rename succeeds and all of them read that token.
        Err(failure) if !path.exists() => Err(failure.error),
        _ => Ok(()),
    }
}

fn read_token_file(path: &Path) -> anyhow::Result<LocalToken> {
    // Access for the file's group is accepted, because Kubernetes adds it when it mounts a volume.
    #[cfg(unix)]
    {
        let mode = std::os::unix::fs::MetadataExt::mode(&fs::metadata(path)?) & 0o777;
        ensure!(
            mode & 0o006 == 0,
            "its mode is {mode:04o}, so other users can access it; delete it to get a new token"
        );
    }
    let contents = fs::read_to_string(path)?;
    let text = contents.trim();
    let random_bytes = text
        .strip_prefix(LocalToken::PREFIX)
        .and_then(|encoded_bytes| BASE64_URL_SAFE_NO_PAD.decode(encoded_bytes).ok());
    ensure!(
        random_bytes.is_some_and(|bytes| bytes.len() == RANDOM_BYTE_COUNT),
        "it does not contain a token that wasmpane generated; delete it to get a new token"
    );
    Ok(LocalToken(Secret::new(text)))
}
