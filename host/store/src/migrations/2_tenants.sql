-- Times are milliseconds since 1970. Columns named `json` hold the Rust type of the same name as their table.
CREATE TABLE tenants (tenant TEXT PRIMARY KEY, json TEXT NOT NULL);

CREATE TABLE api_keys (hash TEXT PRIMARY KEY, tenant TEXT NOT NULL, json TEXT NOT NULL);
CREATE INDEX api_keys_by_tenant ON api_keys (tenant);

CREATE TABLE uploads (tenant TEXT NOT NULL, app TEXT NOT NULL, json TEXT NOT NULL, PRIMARY KEY (tenant, app));

-- A component is stored once, for as long as a version of some upload uses it.
CREATE TABLE components (digest TEXT PRIMARY KEY, wasm BYTEA NOT NULL);
CREATE TABLE component_uses (
  tenant TEXT NOT NULL,
  app TEXT NOT NULL,
  digest TEXT NOT NULL,
  PRIMARY KEY (tenant, app, digest)
);
CREATE INDEX component_uses_by_digest ON component_uses (digest);

-- Numbers come from `feed`'s one row, whose lock makes them commit in order and without gaps.
CREATE TABLE feed (last BIGINT NOT NULL);
INSERT INTO feed VALUES (0);
CREATE TABLE notices (number BIGINT PRIMARY KEY, sender BIGINT NOT NULL, json TEXT NOT NULL);

CREATE TABLE audit (
  tenant TEXT NOT NULL,
  number BIGINT NOT NULL,
  time BIGINT NOT NULL,
  actor TEXT NOT NULL,
  action TEXT NOT NULL,
  PRIMARY KEY (tenant, number)
);

CREATE TABLE usage (
  tenant TEXT NOT NULL,
  day TEXT NOT NULL,
  app TEXT NOT NULL,
  calls BIGINT NOT NULL,
  cpu_micros BIGINT NOT NULL,
  PRIMARY KEY (tenant, day, app)
);

CREATE TABLE logs (tenant TEXT NOT NULL, app TEXT NOT NULL, place BIGINT NOT NULL, json TEXT NOT NULL);
CREATE INDEX logs_by_app ON logs (tenant, app, place);
