# Apps written in TypeScript: each directory under examples/ and tests/apps/ that has an app.ts.

TS_PROJECTS := $(patsubst %/app.ts,%,$(wildcard examples/*/app.ts tests/apps/*/app.ts))
TS_SDK := $(wildcard $(addprefix guests/typescript/,package.json src/* build/* quickjs/* starlingmonkey/*)) \
	$(LINKER) $(wildcard host/toolchain/src/*/typescript.rs) package-lock.json
$(foreach project,$(TS_PROJECTS),$(eval $(call PROJECT,$(project),$(TS_SDK))))

LINTS += lint-typescript
UNIT_TESTS += unit-typescript
.PHONY: lint-typescript unit-typescript engines

# Test apps find their packages, and this copy its engine, in the repository's node_modules. With no dependency on
# the SDK, it is the `description` in their package.json that marks them as projects.
$(patsubst %,target/apps/%.wasm,$(notdir $(TS_PROJECTS))): | setup-node

e2e: $(call NEEDED_BY_TEST,tests/typescript/engines.test.mjs,target/starlingmonkey/platform-js.wasm)

target/starlingmonkey/%.wasm: tests/apps/%/app.ts $(TS_SDK) $(SHARED_SDK) | $(WASMPANE) setup-node
	mkdir -p $(@D)/$*
	cp $< $(<D)/package.json $(@D)/$*
	cd $(@D)/$* && npm pkg set wasmpane.engine=starlingmonkey
	$(WASMPANE) build $(@D)/$* --no-check --output $@

lint-typescript: | setup-node
	npx tsc --project guests/typescript

unit-typescript: target/apps/text-diff.wasm
	npm test --prefix examples/text-diff

engines: $(WASMPANE) | setup-node ## Compare the two JavaScript engines
	node tests/typescript/compare-engines.mjs
