//! The sessions of legacy HTTP clients, bounded in number and idle time.
//!
//! A session ID is the encrypted result of the handshake, so a replica that has not seen the
//! session can resume it. The registry that created a session is authoritative: if it no longer
//! holds one of its own IDs, that session has ended.
//!
//! A user at its share of `server.sessions` replaces its own sessions, never those of another user.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;
use serde_json::json;
use wasmpane_model::{
    AppName, Ledger, LedgerReservation, ResourceOwner, TenantName, generate_random_bytes,
};

use crate::encode::error::RpcError;
use crate::protocol::negotiation::NegotiatedParams;
use crate::protocol::session::ClientSession;
use crate::protocol::state_token::StateTokenCodec;

/// How long after the handshake another replica may resume a session.
const SESSION_TOKEN_LIFETIME: Duration = Duration::from_hours(24);
/// After a search for ended sessions, the next one waits this many times as long as it took. That
/// bounds the share of time for which a flood of handshakes can lock the table.
const SWEEP_BACKOFF_FACTOR: u32 = 20;

/// Within a tenant, the only endpoint and caller that may use a session.
#[derive(PartialEq)]
pub(crate) struct SessionOwner {
    /// The tenant and the caller. A user's sessions on all endpoints count together.
    pub user: ResourceOwner,
    /// The app of a single-app endpoint.
    pub app: Option<AppName>,
    pub caller_id: Option<String>,
}

/// Creates, finds and evicts sessions.
pub(crate) struct SessionRegistry {
    /// Distinguishes this registry's session IDs from those of other replicas.
    registry_id: u64,
    ledger: Arc<Ledger>,
    idle_timeout: Duration,
    token_codec: Arc<StateTokenCodec>,
    /// Never held across an await. It is acquired before any lock of a session, and a session never
    /// acquires it.
    table: Mutex<SessionTable>,
}

#[derive(Default)]
struct SessionTable {
    sessions_by_user: HashMap<ResourceOwner, LruCache<String, SessionEntry>>,
    next_sweep_time: Option<Instant>,
}

struct SessionEntry {
    session: Arc<ClientSession>,
    owner: SessionOwner,
    reservation: LedgerReservation,
}

impl SessionEntry {
    /// Besides the table, only a request or a stream holds a reference to a session.
    fn has_open_request(&self) -> bool {
        Arc::strong_count(&self.session) > 1
    }

    fn has_ended(&self, idle_timeout: Duration) -> bool {
        self.session.is_terminated()
            || (!self.has_open_request() && self.session.read_idle_time() > idle_timeout)
    }
}

impl SessionRegistry {
    pub(crate) fn new(
        max_sessions: usize,
        idle_timeout: Duration,
        token_codec: Arc<StateTokenCodec>,
    ) -> Self {
        Self {
            registry_id: fastrand::u64(..),
            ledger: Ledger::new(max_sessions),
            idle_timeout,
            token_codec,
            table: Mutex::default(),
        }
    }

    /// Creates a session and returns its ID. Fails if the user is at its share, and has no session
    /// that can be replaced.
    pub(crate) async fn create_session(
        &self,
        tenant: &TenantName,
        owner: SessionOwner,
        params: NegotiatedParams,
    ) -> Result<String, RpcError> {
        let purpose = build_token_purpose(tenant, &owner);
        let claims = (self.registry_id, &params);
        let token = self
            .token_codec
            .encrypt_token(&claims, &purpose, SESSION_TOKEN_LIFETIME)
            .await;
        // If the key is unavailable, the session still works on this replica.
        let id = token.unwrap_or_else(|_| hex::encode(generate_random_bytes::<32>()));
        self.insert_session(owner, id.clone(), params)?;
        Ok(id)
    }

    /// Returns the session `id`. Fails if it is unknown, has ended, or has another owner.
    pub(crate) async fn find_session(
        &self,
        tenant: &TenantName,
        owner: SessionOwner,
        id: &str,
    ) -> Result<Arc<ClientSession>, RpcError> {
        if let Some(entry) = self.table.lock().get_entry(&owner.user, id) {
            return self.validate_entry(entry, &owner);
        }
        Box::pin(self.resume_session(tenant, owner, id)).await
    }

    fn validate_entry(
        &self,
        entry: &SessionEntry,
        owner: &SessionOwner,
    ) -> Result<Arc<ClientSession>, RpcError> {
        if entry.owner != *owner {
            return Err(build_session_ended_error());
        }
        let has_open_request = entry.has_open_request();
        let idle_time = entry.session.record_activity();
        if idle_time > self.idle_timeout && !has_open_request {
            entry.session.terminate();
        }
        if entry.session.is_terminated() {
            return Err(build_session_ended_error());
        }
        Ok(Arc::clone(&entry.session))
    }

    /// Restores a session that another replica created from its `id`.
    async fn resume_session(
        &self,
        tenant: &TenantName,
        owner: SessionOwner,
        id: &str,
    ) -> Result<Arc<ClientSession>, RpcError> {
        let purpose = build_token_purpose(tenant, &owner);
        let claims = self
            .token_codec
            .decrypt_token::<(u64, NegotiatedParams)>(id, &purpose)
            .await;
        match claims {
            Ok(Some((registry_id, params))) if registry_id != self.registry_id => {
                self.insert_session(owner, id.to_owned(), params)
            }
            _ => Err(build_session_ended_error()),
        }
    }

    /// Inserts a session and returns it. If a concurrent request has already resumed `id`, returns
    /// that session instead.
    fn insert_session(
        &self,
        owner: SessionOwner,
        id: String,
        params: NegotiatedParams,
    ) -> Result<Arc<ClientSession>, RpcError> {
        let session = Arc::new(ClientSession::default());
        session.record_activity();
        session.set_negotiated_params(params);
        session.mark_initialized();

        let mut table = self.table.lock();
        if let Some(existing) = table.get_entry(&owner.user, &id) {
            return Ok(Arc::clone(&existing.session));
        }
        let entry = SessionEntry {
            reservation: self.reserve_session(&mut table, owner.user)?,
            session: Arc::clone(&session),
            owner,
        };
        let sessions = table.sessions_by_user.entry(entry.owner.user);
        sessions.or_insert_with(LruCache::unbounded).put(id, entry);
        Ok(session)
    }

    /// Reserves one session for `user`: from the free capacity, from sessions that have ended, or
    /// else from its own least recently used session that has no open request.
    fn reserve_session(
        &self,
        table: &mut SessionTable,
        user: ResourceOwner,
    ) -> Result<LedgerReservation, RpcError> {
        if let Some(reservation) = self.ledger.try_reserve(user, 1) {
            return Ok(reservation);
        }
        table.remove_ended_sessions(self.idle_timeout);
        if let Some(reservation) = self.ledger.try_reserve(user, 1) {
            return Ok(reservation);
        }
        let Some(evicted) = table.remove_unused_session(&user) else {
            return Err(RpcError::capacity_exceeded(
                "too many sessions are open (server.sessions)",
            ));
        };
        evicted.session.terminate();
        Ok(evicted.reservation)
    }
}

impl SessionTable {
    /// Returns the entry for `id` and marks it as the user's most recently used.
    fn get_entry(&mut self, user: &ResourceOwner, id: &str) -> Option<&SessionEntry> {
        self.sessions_by_user.get_mut(user)?.get(id)
    }

    /// Removes the least recently used session of `user` that has no open request.
    fn remove_unused_session(&mut self, user: &ResourceOwner) -> Option<SessionEntry> {
        let sessions = self.sessions_by_user.get_mut(user)?;
        for _ in 0..sessions.len() {
            let (id, entry) = sessions.pop_lru()?;
            if !entry.has_open_request() {
                return Some(entry);
            }
            // It is in use, so it becomes the most recently used.
            sessions.put(id, entry);
        }
        None
    }

    /// Removes the sessions of all users that were terminated or have expired, unless the last
    /// sweep was too recent.
    fn remove_ended_sessions(&mut self, idle_timeout: Duration) {
        let start_time = Instant::now();
        if self.next_sweep_time.is_some_and(|time| start_time < time) {
            return;
        }
        for sessions in self.sessions_by_user.values_mut() {
            let ended_ids: Vec<String> = sessions
                .iter()
                .filter(|(_, entry)| entry.has_ended(idle_timeout))
                .map(|(id, _)| id.clone())
                .collect();
            for id in ended_ids {
                sessions.pop(&id);
            }
        }
        self.sessions_by_user
            .retain(|_, sessions| !sessions.is_empty());
        self.next_sweep_time = Some(start_time + start_time.elapsed() * SWEEP_BACKOFF_FACTOR);
    }
}

/// Returns the associated data that binds a session ID to its tenant and owner.
fn build_token_purpose(tenant: &TenantName, owner: &SessionOwner) -> String {
    json!(["session", tenant, [owner.app, owner.caller_id]]).to_string()
}

fn build_session_ended_error() -> RpcError {
    RpcError::not_found("the session has ended; send `initialize` again")
}
