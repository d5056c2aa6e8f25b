# The fuzz targets. `make fuzz FUZZ=names FUZZ_SECONDS=60` runs one for a minute, and `make -j fuzz` all at once.

FUZZ := $(basename $(notdir $(wildcard fuzz/fuzz_targets/*.rs)))
FUZZ_SECONDS := 600
LINTS += lint-fuzz
.PHONY: fuzz fuzz-targets lint-fuzz

fuzz: $(FUZZ:%=fuzz-run-%) ## Run each fuzz target for ten minutes

fuzz-run-%: fuzz-targets
	mkdir -p fuzz/corpus/$* fuzz/artifacts/$*
	target/release/$* fuzz/corpus/$* -artifact_prefix=fuzz/artifacts/$*/ \
	  -max_total_time=$(FUZZ_SECONDS) -timeout=60 -len_control=0 -max_len=512 -print_final_stats=1

# `cargo fuzz` would compile every dependency again. This instruments only our own crates.
fuzz-targets: | setup-fuzz
	RUSTC_WORKSPACE_WRAPPER=$(CURDIR)/fuzz/instrument cargo build --release --locked --package wasmpane-fuzz

lint-fuzz: | setup-fuzz
	cargo clippy --release --locked --package wasmpane-fuzz -- -D warnings
