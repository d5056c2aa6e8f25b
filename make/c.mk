# Apps written in C: each directory under examples/ and tests/apps/ that has an app.c.

C_PROJECTS := $(patsubst %/app.c,%,$(wildcard examples/*/app.c tests/apps/*/app.c))
C_SDK := $(wildcard guests/c/*.[ch]) $(wildcard host/toolchain/src/*/c.rs) host/toolchain/build.rs
$(foreach project,$(C_PROJECTS),$(eval $(call PROJECT,$(project),$(C_SDK))))
