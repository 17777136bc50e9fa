PYTHON ?= $(shell command -v python3.11 || echo python3)
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
STUBS ?= .
PIP_INSTALL := install --quiet --disable-pip-version-check

# The tests start hundreds of processes. Without bytecode, each would compile all of ppdt again.
unexport PYTHONDONTWRITEBYTECODE

# Stubs refuse a runtime older than their generator, so it is an old one. It would hold protobuf
# back in $(VENV), hence its own environment. Exact, because check-stubs compares the output.
GENERATORS := grpcio-tools==1.76.0 mypy-protobuf==5.1.0
STUBS_VENV := $(abspath $(VENV))-stubs
FLOORS_VENV := $(abspath $(VENV))-floors

.PHONY: install-dev demo test test-floors test-slow test-long test-docker bench docs lint stubs check-stubs

install-dev: $(VENV)/.installed-dev

demo: $(VENV)/.installed-test
	@$(BIN)/ppdt-miner demo

test: $(VENV)/.installed-test
	$(BIN)/pytest -n 2 --dist loadgroup

test-floors: $(FLOORS_VENV)/.installed
	$(FLOORS_VENV)/bin/pytest -n 2 --dist loadgroup

# More workers than cores, because many of these tests wait for a timeout or a download.
test-slow: $(VENV)/.installed-test-slow
	$(BIN)/pytest -m slow -n 4 --dist loadgroup

test-long: $(VENV)/.installed-test
	$(BIN)/pytest -m long

test-docker: $(VENV)/.installed-test
	$(BIN)/pytest -m docker

bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks $(SUITES)

docs: $(VENV)/.installed-test
	$(BIN)/python -m manual

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

stubs: $(STUBS_VENV)/.installed
	PATH="$(STUBS_VENV)/bin:$$PATH" python -m grpc_tools.protoc -Ippdt_core/wire=proto \
		--python_out=$(STUBS) --grpc_python_out=$(STUBS) \
		--mypy_out=quiet:$(STUBS) --mypy_grpc_out=quiet:$(STUBS) proto/ppdt.proto

check-stubs:
	fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(MAKE) stubs STUBS="$$fresh" && \
		diff -r -x __init__.py -x __pycache__ "$$fresh/ppdt_core/wire" ppdt_core/wire

# The extras `dev` and `test-slow` include `test`, which then needs no installation of its own.
$(VENV)/.installed-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip $(PIP_INSTALL) --editable '.[$*]'
	touch $@ $(if $(filter dev test-slow,$*),$(VENV)/.installed-test)

$(STUBS_VENV)/.installed: Makefile
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip $(PIP_INSTALL) $(GENERATORS)
	touch $@

# Wheels only: a floor that needs a compiler is of no use. No isolation: setuptools has a floor too.
$(FLOORS_VENV)/.installed: pyproject.toml .ci/floors
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python .ci/floors >$(@D)/floors.txt
	$(@D)/bin/pip $(PIP_INSTALL) --constraint $(@D)/floors.txt setuptools
	$(@D)/bin/pip $(PIP_INSTALL) --constraint $(@D)/floors.txt --only-binary :all: \
		--no-build-isolation --no-compile --editable '.[test,bench]'
	touch $@
