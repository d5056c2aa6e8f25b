//! Interprets a PostgreSQL URL as libpq does, and rejects the parameters that it cannot honour.
//!
//! sqlx ignores and logs an unknown parameter, and verifies certificates in fewer cases than libpq,
//! so it receives only parameters that were validated here. No error includes a parameter's value,
//! which can be a password.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

/// The parameters that sqlx implements as libpq does, and sqlx's own `statement-cache-capacity`.
const DRIVER_PARAMETERS: [&str; 11] = [
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "statement-cache-capacity",
    "user",
];

/// Parameters that sqlx does not implement, with the values that its behaviour satisfies anyway.
const SATISFIED_PARAMETERS: [(&str, &[&str]); 10] = [
    ("channel_binding", &["disable", "prefer"]),
    ("client_encoding", &["UTF8", "utf8", "UTF-8", "utf-8"]),
    ("gssencmode", &["disable", "prefer"]),
    ("load_balance_hosts", &["disable"]),
    ("ssl_min_protocol_version", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("sslcertmode", &["allow"]),
    ("sslcompression", &["0"]),
    ("sslnegotiation", &["postgres"]),
    ("sslsni", &["1"]),
    ("target_session_attrs", &["any"]),
];

/// The variables that libpq reads as defaults, apart from those that sqlx handles in the same way.
const ENVIRONMENT_DEFAULTS: [(&str, &str); 13] = [
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("gssencmode", "PGGSSENCMODE"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("service", "PGSERVICE"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
];

/// A database server, and how to connect to it.
#[derive(Clone)]
pub(super) struct PostgresTarget {
    /// The host, port and database name, for messages.
    pub(super) display_address: String,
    pub(super) options: PgConnectOptions,
    pub(super) connect_timeout: Option<Duration>,
    pub(super) is_statement_cache_disabled: bool,
}

impl PostgresTarget {
    /// Reads `url`, with defaults from libpq's environment variables.
    pub(super) fn from_url(url: &Url) -> anyhow::Result<Self> {
        let mut parameters = parse_query(url)?;
        for (name, variable) in ENVIRONMENT_DEFAULTS {
            if let Ok(value) = env::var(variable) {
                parameters.entry(name.into()).or_insert(value);
            }
        }
        parameters.retain(|_, value| !value.is_empty());

        let ssl_mode = parameters.remove("sslmode");
        let root_certificate = parameters.remove("sslrootcert").map(PathBuf::from);
        let root_certificate = root_certificate.or_else(find_default_root_certificate);
        let connect_timeout = match parameters.remove("connect_timeout") {
            Some(seconds) => Some(parse_connect_timeout(&seconds)?),
            None => None,
        };
        if let Some(name) = parameters.remove("fallback_application_name")
            && env::var_os("PGAPPNAME").is_none()
        {
            parameters.entry("application_name".into()).or_insert(name);
        }

        let options = build_driver_options(url, &parameters)?;
        let cache_capacity = parameters.get("statement-cache-capacity");
        Ok(Self {
            display_address: url[url::Position::BeforeHost..url::Position::AfterPath].into(),
            options: configure_tls(options, ssl_mode.as_deref(), root_certificate.as_deref())?,
            connect_timeout,
            is_statement_cache_disabled: cache_capacity.is_some_and(|capacity| capacity == "0"),
        })
    }
}

/// Returns the parameters by their libpq names. As in libpq, `+` does not stand for a space.
fn parse_query(url: &Url) -> anyhow::Result<BTreeMap<String, String>> {
    ensure!(url.fragment().is_none(), "write `#` in the URL as %23");
    let mut parameters = BTreeMap::new();
    for pair in url.query().unwrap_or_default().split_terminator('&') {
        let (name, value) = pair
            .split_once('=')
            .context("write each parameter of the URL as name=value")?;
        let name = percent_decode_str(name).decode_utf8()?;
        let value = percent_decode_str(value).decode_utf8()?;
        // libpq accepts `ssl=true`. The other aliases are sqlx's.
        let (name, value) = match (&*name, &*value) {
            ("ssl", "true") => ("sslmode", "require"),
            ("ssl-mode", value) => ("sslmode", value),
            ("ssl-root-cert" | "ssl-ca", value) => ("sslrootcert", value),
            ("ssl-cert", value) => ("sslcert", value),
            ("ssl-key", value) => ("sslkey", value),
            other => other,
        };
        parameters.insert(name.to_owned(), value.to_owned());
    }
    Ok(parameters)
}

/// Zero or less means no timeout.
fn parse_connect_timeout(text: &str) -> anyhow::Result<Duration> {
    match text.parse::<i64>() {
        Ok(seconds @ 1..) => Ok(Duration::from_secs(seconds.unsigned_abs())),
        Ok(_) => Ok(Duration::MAX),
        Err(_) => bail!("the parameter `connect_timeout` must be a number of seconds"),
    }
}

fn build_driver_options(
    url: &Url,
    parameters: &BTreeMap<String, String>,
) -> anyhow::Result<PgConnectOptions> {
    let mut driver_url = url.clone();
    driver_url.set_query(None);
    for (name, value) in parameters {
        if DRIVER_PARAMETERS.contains(&name.as_str()) || name.starts_with("options[") {
            driver_url.query_pairs_mut().append_pair(name, value);
        } else {
            validate_unimplemented_parameter(name, value)?;
        }
    }
    let options = PgConnectOptions::from_url(&driver_url)
        .context("`port`, `hostaddr` or `statement-cache-capacity` is not a single valid value")?;
    ensure!(
        !options.get_host().contains(','),
        "the parameter `host` names several hosts, and only one is supported"
    );
    // PgBouncer rejects `extra_float_digits`, and the store has no floating-point columns.
    Ok(options.extra_float_digits(None).disable_statement_logging())
}

fn validate_unimplemented_parameter(name: &str, value: &str) -> anyhow::Result<()> {
    let satisfied = SATISFIED_PARAMETERS
        .iter()
        .find(|(satisfied_name, _)| *satisfied_name == name);
    let Some((_, values)) = satisfied else {
        bail!("the parameter `{name}` is not supported; remove it from the URL or the environment");
    };
    ensure!(
        values.contains(&value),
        "the parameter `{name}` is supported only as {}",
        values.join(" or ")
    );
    Ok(())
}

fn find_default_root_certificate() -> Option<PathBuf> {
    let path = env::home_dir()?.join(".postgresql/root.crt");
    path.exists().then_some(path)
}

fn configure_tls(
    options: PgConnectOptions,
    ssl_mode: Option<&str>,
    root_certificate: Option<&Path>,
) -> anyhow::Result<PgConnectOptions> {
    let uses_system_roots = root_certificate == Some(Path::new("system"));
    let driver_mode = match ssl_mode {
        None | Some("verify-full") if uses_system_roots => PgSslMode::VerifyFull,
        Some(_) if uses_system_roots => bail!("`sslrootcert=system` needs `sslmode=verify-full`"),
        Some("disable") => PgSslMode::Disable,
        // sqlx's `Allow` never uses TLS, even if the server requires it.
        None | Some("allow" | "prefer") => PgSslMode::Prefer,
        Some("require") if root_certificate.is_none() => PgSslMode::Require,
        // sqlx trusts the public authorities in addition to `sslrootcert`. Without a check of the
        // host name, it would therefore accept the certificate of any website.
        Some("require" | "verify-ca" | "verify-full") => PgSslMode::VerifyFull,
        Some(_) => bail!(
            "the parameter `sslmode` must be disable, allow, prefer, require, verify-ca or \
             verify-full"
        ),
    };
    // libpq never uses TLS on a Unix socket.
    if options.get_socket().is_some() || options.get_host().starts_with('/') {
        return Ok(options.ssl_mode(PgSslMode::Disable));
    }
    let options = options.ssl_mode(driver_mode);
    let pem = match root_certificate {
        Some(_) if uses_system_roots => load_system_roots(),
        Some(path) if matches!(driver_mode, PgSslMode::VerifyFull) => {
            std::fs::read(path).context("cannot read the file that `sslrootcert` names")?
        }
        _ => return Ok(options),
    };
    Ok(options.ssl_root_cert_from_pem(pem))
}

/// Returns the operating system's trusted certificates as PEM.
fn load_system_roots() -> Vec<u8> {
    let mut pem = String::new();
    for certificate in rustls_native_certs::load_native_certs().certs {
        pem.push_str("-----BEGIN CERTIFICATE-----\n");
        BASE64_STANDARD.encode_string(certificate, &mut pem);
        pem.push_str("\n-----END CERTIFICATE-----\n");
    }
    pem.into_bytes()
}
