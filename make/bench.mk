# The benchmark. It needs Linux and two idle cores; `make bench ROWS=echo` runs the rows whose names match.

ROWS :=
ACT := tests/peers/act
ACT_RUNTIME := act-runtime-0.14.6
.PHONY: bench

bench: apps peers target/bench/act-echo.wasm | setup-node ## Measure wasmpane beside its peers
	node --test-reporter=dot tests/bench/run.mjs '$(ROWS)'

# act's SDK ships without its WIT, which the crate of its runtime has.
target/bench/act-echo.wasm: $(ACT)/src/lib.rs $(ACT)/Cargo.toml | setup-python setup-bench setup-wasm
	cargo info --quiet $(subst runtime-,runtime@,$(ACT_RUNTIME)) >/dev/null
	cp -r "$${CARGO_HOME:-$$HOME/.cargo}"/registry/src/*/$(ACT_RUNTIME)/wit/deps $(ACT)/wit/
	cargo build --locked --release --target wasm32-wasip2 --manifest-path $(ACT)/Cargo.toml --target-dir $(@D)/act
	cp $(@D)/act/wasm32-wasip2/release/act_echo.wasm $@
	cd $(ACT) && $(TOOLS)/bench/bin/act-build pack $(abspath $@)
