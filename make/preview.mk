# The examples in the preview.

EXAMPLES := $(patsubst examples/%/.,target/apps/%.wasm,$(filter-out examples/embed/.,$(wildcard examples/*/.)))
.PHONY: demo screenshot

demo: $(WASMPANE) $(EXAMPLES) ## Build the examples and serve them in the preview
	$(WASMPANE) dev --config examples/wasmpane.toml

screenshot: $(WASMPANE) $(EXAMPLES) | setup-node setup-services setup-fonts ## Take the README's pictures of the preview again
	node tests/preview/readme-images.mjs
