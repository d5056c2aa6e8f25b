# Linters and the host's tests. The host is always built with --release, so its dependencies compile only once.

LINTS += lint-rust lint-features lint-dependencies lint-modules lint-python lint-js
UNIT_TESTS += unit-host
.PHONY: lint-rust lint-features lint-dependencies lint-modules lint-python lint-js unit-host peers embed-example

lint-rust: | setup-wasm
	cargo fmt --all --check
	cargo clippy --release --locked --all-targets -- -D warnings
	RUSTDOCFLAGS=-Dwarnings cargo doc --release --locked --no-deps
	cargo clippy --release --locked --package rmcp-peer -- -D warnings
	cargo clippy --locked $(GUEST) $(RUST_GUEST_PACKAGES) -- -D warnings

# The library and the binary without the optional features.
lint-features:
	cargo clippy --release --locked --package embed -- -D warnings
	cargo clippy --release --locked --package wasmpane --no-default-features --features cli -- -D warnings

lint-dependencies: | setup-services
	cargo-deny --locked check bans licenses sources

lint-modules: | setup-node
	node scripts/check-modules.mjs

lint-python: | setup-python
	ruff format --check
	ruff check
	mypy

lint-js: | setup-node
	npx eslint --max-warnings 0
	npx tsc

# `make unit-host FILTER=schema::` runs the tests whose names match. Those in host/tests run real apps.
FILTER :=
unit-host: $(patsubst %,target/apps/%.wasm,echo-rust probe) | setup-services
	cargo test --release --locked $(call SHARED_BUILD,target/unit) $(FILTER)

e2e: $(call NEEDED_BY_TEST,tests/serve/clients.test.mjs,peers)

peers:
	cargo build --release --locked --package rmcp-peer

e2e: $(call NEEDED_BY_TEST,tests/examples/embed.test.mjs,embed-example)

# Built with the host's packages, so that it shares their features and no dependency is compiled again.
embed-example:
	$(HOST_BUILD) --package embed --package wasmpane
