-- One row for each app that has stored something. `id` is derived from the three names.
CREATE TABLE spaces (
  id BYTEA PRIMARY KEY,
  tenant TEXT NOT NULL,
  app TEXT NOT NULL,
  source TEXT NOT NULL,
  bytes BIGINT NOT NULL
);
CREATE INDEX spaces_by_tenant ON spaces (tenant);

-- `owner` is empty in the app's bucket. Keys are bytes, so that both databases sort them alike.
CREATE TABLE entries (
  space BYTEA NOT NULL,
  owner TEXT NOT NULL,
  key BYTEA NOT NULL,
  value BYTEA NOT NULL,
  PRIMARY KEY (space, owner, key)
);

CREATE TABLE sealing_keys (id BIGINT PRIMARY KEY, key BYTEA NOT NULL);
