//! The `[server]` table: limits of the whole host, which change only at a restart.

use std::time::Duration;

use wasmpane_model::Origin;

use super::auth::AuthSettings;
use super::table::TableReader;
use super::tenants::TenantSettings;

/// Each field is the key of the same name under `[server]`. Sizes are in bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerSettings {
    /// The maximum size of a request. Its key is `limits.request`.
    pub request: usize,
    /// The maximum memory of all instances, manifests, caches and validations together.
    pub memory: usize,
    /// The maximum number of calls that run at once.
    pub concurrency: usize,
    /// The maximum number of calls that wait for a concurrency permit.
    pub queue: usize,
    /// The maximum number of calls of one tenant that run at once.
    pub tenant_concurrency: usize,
    /// The maximum number of open connections.
    pub connections: usize,
    /// The timeout for a client to send a request, or to read more of a response.
    pub client_time: Duration,
    /// The maximum total size of large request bodies in memory.
    pub bodies: usize,
    /// The maximum total size of responses that clients have stopped reading. Above it, the
    /// connections of the caller with the most unread bytes are closed.
    pub unread: usize,
    /// How long the server accepts connections after a shutdown begins, so that a load balancer
    /// can see the failing readiness probe.
    pub drain: Duration,
    /// The maximum number of sessions of legacy clients.
    pub sessions: usize,
    /// The idle timeout of a session.
    pub session_idle: Duration,
    /// The number of entries in one page of a list. It is large because some clients read only
    /// the first page.
    pub page_size: usize,
    /// The other origins whose pages may call the server.
    pub origins: Vec<Origin>,
    /// The `[auth]` table.
    pub auth: AuthSettings,
    /// The `[tenants]` table.
    pub tenants: TenantSettings,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            request: 4 << 20,
            memory: 4 << 30,
            concurrency: 2048,
            queue: 8192,
            tenant_concurrency: 1536,
            connections: 10_000,
            client_time: Duration::from_secs(60),
            bodies: 1 << 30,
            unread: 512 << 20,
            drain: Duration::ZERO,
            sessions: 10_000,
            session_idle: Duration::from_hours(1),
            page_size: 10_000,
            origins: Vec::new(),
            auth: AuthSettings::default(),
            tenants: TenantSettings::default(),
        }
    }
}

impl ServerSettings {
    /// Reads `[server]`. The fields that come from other tables keep their defaults.
    pub(super) fn from_table(table: &mut TableReader<'_>) -> Self {
        let mut settings = Self::default();
        table.read_size("memory", &mut settings.memory);
        table.read_count("concurrency", 1, &mut settings.concurrency);
        table.read_count("queue", 0, &mut settings.queue);
        table.read_count("tenant_concurrency", 1, &mut settings.tenant_concurrency);
        table.read_count("connections", 1, &mut settings.connections);
        table.read_duration("client_time", &mut settings.client_time);
        table.read_size("bodies", &mut settings.bodies);
        table.read_size("unread", &mut settings.unread);
        table.read_duration("drain", &mut settings.drain);
        table.read_count("sessions", 1, &mut settings.sessions);
        table.read_duration("session_idle", &mut settings.session_idle);
        table.read_count("page_size", 1, &mut settings.page_size);
        settings.origins = table.read_list("origins");
        if settings.origins.contains(&Origin::Any) {
            table.reject_key(
                "origins",
                "\"*\" would let every web page call this server; name each origin",
            );
        }
        settings
    }
}
