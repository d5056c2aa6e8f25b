# What a fresh machine lacks. Name these as order-only prerequisites: `target: sources | setup-node`.

.PHONY: setup
setup: setup-node setup-python setup-services setup-wasm ## Install every tool that the checks need

setup-%: FORCE
	@scripts/setup $*
