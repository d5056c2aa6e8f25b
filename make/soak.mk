# The soak test. It needs Linux; `make soak MINUTES=5 RATE=500` sets its length and its actions a second.

MINUTES := 30
RATE := 100
.PHONY: soak

soak: $(WASMPANE) $(patsubst %,target/apps/%.wasm,echo-rust generated probe rogue talker) ## Run mixed load for 30 minutes
	node --test-reporter=spec tests/soak/run.mjs $(MINUTES) $(RATE)
