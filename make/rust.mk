# Apps written in Rust: each crate under examples/ and tests/apps/, named after its directory.

RUST_APPS := $(notdir $(patsubst %/Cargo.toml,%,$(wildcard examples/*/Cargo.toml tests/apps/*/Cargo.toml)))
RUST_APPS := $(filter-out embed,$(RUST_APPS))
RUST_GUEST_PACKAGES := $(addprefix --package ,$(RUST_APPS) wasmpane-sdk wasmpane-macros)
APPS += $(RUST_APPS:%=target/apps/%.wasm)
UNIT_TESTS += unit-rust-guests
.PHONY: rust-apps unit-rust-guests

rust-apps: | setup-wasm
	cargo build --locked $(GUEST) $(RUST_APPS:%=--package %)

$(RUST_APPS:%=target/apps/%.wasm): target/apps/%.wasm: rust-apps | target/apps
	@cp -p target/wasm32-wasip2/app/$(subst -,_,$*).wasm $@

# Handlers run natively here, against the SDK's in-memory host.
unit-rust-guests:
	cargo test --locked $(RUST_GUEST_PACKAGES)
