# Each target sets up what it needs. Areas add their own rules in make/*.mk.

SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DELETE_ON_ERROR:
.DEFAULT_GOAL := help

TOOLS := $(HOME)/.cache/wasmpane-tools
export PATH := $(TOOLS)/venv/bin:$(TOOLS)/conda/bin:$(PATH)
# The host embeds guests/, so a new __pycache__ directory there would rebuild it.
export PYTHONDONTWRITEBYTECODE := 1

WASMPANE := target/release/wasmpane
GUEST := --profile app --target wasm32-wasip2 --config 'target.wasm32-wasip2.rustflags=["-Ctarget-feature=+simd128"]'

# What make/*.mk add to: the files that `make apps` builds, and targets for `make lint` and `make unit`.
APPS :=
LINTS :=
UNIT_TESTS :=

# wasmpane's own crates, unoptimized and incremental, on the same optimized dependencies.
HOST_LIBRARIES := $(patsubst host/%/Cargo.toml,wasmpane-%,$(wildcard host/*/Cargo.toml))
UNOPTIMIZED := $(foreach package,wasmpane $(HOST_LIBRARIES),\
	$(foreach setting,opt-level=0 incremental=true codegen-units=256,--config profile.release.package.$(package).$(setting)))
# Cargo's options for a build that shares the host's dependencies, and puts its binaries into the directory $1.
BUILD_DIRECTORY = $(shell cargo metadata --no-deps --format-version 1 | sed -E 's/.*"build_directory":"([^"]*)".*/\1/')
SHARED_BUILD = --target-dir $1 --config 'build.build-dir="$(BUILD_DIRECTORY)"' $(UNOPTIMIZED)
# `make host QUICK=1` and `make e2e QUICK=1 TESTS=...` rebuild in seconds after an edit.
QUICK :=
HOST_BUILD := cargo build --release --locked $(if $(QUICK),$(UNOPTIMIZED))

# End-to-end tests to run, as in `make e2e TESTS=tests/serve/views.test.mjs`.
TESTS := tests/*/*.test.mjs
# Expands to the prerequisites $2 if TESTS includes the file $1.
NEEDED_BY_TEST = $(if $(filter $(abspath $1),$(abspath $(wildcard $(TESTS)))),$2)

SHARED_SDK := wit/app.wit guests/view/wasmpane.js
LINKER := $(filter-out %/tests.rs,$(wildcard host/toolchain/src/link/*.rs))

# Adds the app that `wasmpane build` makes from the directory $1, with the SDK files $2. A new host alone does not
# rebuild it.
define PROJECT
APPS += target/apps/$(notdir $1).wasm
target/apps/$(notdir $1).wasm: $(filter-out %/node_modules %/package-lock.json,$(wildcard $1/*)) $2 $(SHARED_SDK) \
		| $(WASMPANE) setup-pip
	$(WASMPANE) build $1 --no-check --output $$@
endef

include $(sort $(wildcard make/*.mk))

.PHONY: help test lint unit e2e apps host FORCE

help: ## Show this list
	@sed -nE 's/^([a-z0-9-]+):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 14

test: lint unit e2e ## Run every check

lint: $(LINTS) ## Run the formatter's check, the linters and the type checkers

unit: $(UNIT_TESTS) ## Run the unit tests of the host and the SDKs

e2e: apps | setup-node setup-python setup-services setup-wasm ## Run the end-to-end tests
	node --test --test-reporter=spec --test-concurrency=2 --test-timeout=900000 $(TESTS)

apps: $(WASMPANE) $(APPS) ## Build the examples and the test apps to target/apps

host: $(WASMPANE) ## Build target/release/wasmpane

# Cargo decides what is out of date, and does not touch the file if nothing is.
$(WASMPANE): FORCE
	$(HOST_BUILD)

target/apps:
	mkdir -p $@
