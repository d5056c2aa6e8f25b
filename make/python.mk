# Apps written in Python: each directory under examples/ and tests/apps/ that has an app.py.

PYTHON_PROJECTS := $(patsubst %/app.py,%,$(wildcard examples/*/app.py tests/apps/*/app.py))
PYTHON_SDK := $(wildcard guests/python/wasmpane/*.py) $(LINKER) $(wildcard host/toolchain/src/*/python.rs)
$(foreach project,$(PYTHON_PROJECTS),$(eval $(call PROJECT,$(project),$(PYTHON_SDK))))

LINTS += lint-python-guests
UNIT_TESTS += unit-python-guests
.PHONY: lint-python-guests unit-python-guests

# Each app is checked alone, since each is a module named `app`, and with the packages that its build installed.
lint-python-guests: target/apps/csv-stats.wasm | setup-python
	rm -rf target/python-bindings
	componentize-py --quiet --wit-path wit --world full-app bindings target/python-bindings
	MYPYPATH=target/python-bindings mypy --follow-imports=silent guests/python/wasmpane
	for project in guests/python/template $(PYTHON_PROJECTS); do \
	  MYPYPATH=guests/python:$$project/.wasmpane/packages/lib/site-packages \
	    mypy --follow-imports=silent --exclude /test_ $$project; \
	done

unit-python-guests: | setup-python
	PYTHONPATH=guests/python pytest --quiet -p no:cacheprovider guests/python/tests
