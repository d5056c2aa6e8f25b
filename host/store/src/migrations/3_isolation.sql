-- `id` is the number of the audit entry that added the tenant, and `created` is its time.
ALTER TABLE tenants ADD COLUMN id BIGINT NOT NULL DEFAULT 0;
ALTER TABLE tenants ADD COLUMN created BIGINT NOT NULL DEFAULT 0;
UPDATE tenants SET id = coalesce(
  (SELECT max(number) FROM audit WHERE audit.tenant = tenants.tenant AND action LIKE 'add tenant %'), 0);
UPDATE tenants SET created = coalesce(
  (SELECT time FROM audit WHERE audit.tenant = tenants.tenant AND audit.number = tenants.id), 0);

-- Replaces `spaces`. `space` is the value of `entries.space`, so moving or deleting an app's data changes one row.
-- `import_id` is set while a published import has rows in `import_entries`.
CREATE TABLE namespaces (
  id BYTEA PRIMARY KEY,
  tenant TEXT NOT NULL,
  tenant_id BIGINT NOT NULL,
  app TEXT NOT NULL,
  source TEXT NOT NULL,
  space BYTEA NOT NULL,
  bytes BIGINT NOT NULL,
  import_id BYTEA
);
CREATE INDEX namespaces_by_tenant ON namespaces (tenant);
INSERT INTO namespaces (id, tenant, tenant_id, app, source, space, bytes)
  SELECT spaces.id, spaces.tenant, coalesce(tenants.id, 0), app, source, spaces.id, bytes
  FROM spaces LEFT JOIN tenants ON tenants.tenant = spaces.tenant;
DROP TABLE spaces;

-- The size of each authenticated user's bucket. An empty bucket has no row.
CREATE TABLE user_buckets (space BYTEA NOT NULL, owner TEXT NOT NULL, bytes BIGINT NOT NULL, PRIMARY KEY (space, owner));
INSERT INTO user_buckets
  SELECT space, owner, sum(32 + octet_length(owner) + length(key) + length(value))
  FROM entries WHERE owner NOT IN ('', 'local') GROUP BY space, owner;

CREATE TABLE import_entries (
  import_id BYTEA NOT NULL,
  chunk BIGINT NOT NULL,
  owner TEXT NOT NULL,
  key BYTEA NOT NULL,
  value BYTEA NOT NULL
);
CREATE INDEX import_entries_by_chunk ON import_entries (import_id, chunk);

-- `components.wasm` is chunk 0 of a component. Any further chunks are in `component_chunks`.
ALTER TABLE components ADD COLUMN chunk_count BIGINT NOT NULL DEFAULT 1;
ALTER TABLE components ADD COLUMN chunks_id BYTEA;
CREATE TABLE component_chunks (
  chunks_id BYTEA NOT NULL,
  chunk BIGINT NOT NULL,
  bytes BYTEA NOT NULL,
  PRIMARY KEY (chunks_id, chunk)
);

-- Each `space`, `import_id` and `chunks_id` that nothing references. Its rows may be deleted from the time `expires`.
CREATE TABLE garbage (id BYTEA PRIMARY KEY, expires BIGINT NOT NULL);

-- The stored value is now one input of the request state key, and no longer the key itself.
ALTER TABLE sealing_keys RENAME TO state_key_salts;
ALTER TABLE state_key_salts RENAME COLUMN key TO salt;
