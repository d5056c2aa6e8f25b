# The host as users install it, for tests/install: from the output of `cargo package`, and from a git URL.

INSTALLED := target/installed
SHIPPED := Cargo.toml Cargo.lock $(wildcard $(shell git ls-files --cached --others --exclude-standard host guests wit))
INSTALL = cargo install --locked --force --root $(dir $(@D)) $(call SHARED_BUILD,$(INSTALLED)/target)

e2e: $(call NEEDED_BY_TEST,tests/install/installed.test.mjs,installed-binaries)
.PHONY: installed-binaries
installed-binaries: $(INSTALLED)/package/bin/wasmpane $(INSTALLED)/git/bin/wasmpane

# Cargo looks for no workspace above target/package. The packaged libraries stand in for their published versions.
# The sources are deleted afterwards, so that the binary cannot depend on them.
UNPACKED := target/package/unpacked
USE_PACKAGED_LIBRARIES := \
	$(foreach package,$(HOST_LIBRARIES),--config 'patch.crates-io.$(package).path="$(UNPACKED)/$(package)"')

$(INSTALLED)/package/bin/wasmpane: $(SHIPPED) | $(WASMPANE)
	rm -rf target/package
	cargo package --locked --no-verify --allow-dirty $(addprefix --package ,wasmpane $(HOST_LIBRARIES))
	for package in wasmpane $(HOST_LIBRARIES); do \
	  mkdir -p $(UNPACKED)/$$package; \
	  tar --extract --touch --strip-components 1 --directory $(UNPACKED)/$$package \
	    --file target/package/$$package-[0-9]*.crate; \
	done
	cargo update --quiet --offline --manifest-path $(UNPACKED)/wasmpane/Cargo.toml $(USE_PACKAGED_LIBRARIES) $(HOST_LIBRARIES)
	$(INSTALL) $(USE_PACKAGED_LIBRARIES) --path $(UNPACKED)/wasmpane
	rm -rf $(UNPACKED)

# A repository of the working tree as it is, so that uncommitted changes are tested too.
$(INSTALLED)/git/bin/wasmpane: SNAPSHOT := git --git-dir $(INSTALLED)/source.git --work-tree .
$(INSTALLED)/git/bin/wasmpane: $(SHIPPED) | $(WASMPANE)
	git init --quiet --bare $(INSTALLED)/source.git
	$(SNAPSHOT) add --all
	$(SNAPSHOT) -c user.name=test -c user.email=test@localhost commit --quiet --allow-empty --no-gpg-sign --message Snapshot
	$(INSTALL) --git file://$(abspath $(INSTALLED))/source.git wasmpane

LINTS += lint-workflows
.PHONY: lint-workflows

lint-workflows: | setup-services
	actionlint .github/workflows/*.yml
