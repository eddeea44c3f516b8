PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# The tests compare rules with these releases too, each in an interpreter of its own.
OLDER_RTX := $(foreach release,1.4 1.5 1.6,$(VENV)/rtx-$(release))
export ONNXLINT_TEST_RTX_PYTHONS := $(subst $() ,:,$(OLDER_RTX:%=%/bin/python))

.PHONY: demo test test-oldest lint docs
.DELETE_ON_ERROR:

# The example can't be built for Turing, so the exit status to expect is 1.
demo: $(VENV)/.rtx
	$(BIN)/onnxlint examples --target sm_75 --confirm; test $$? = 1

test: $(VENV)/.dev $(OLDER_RTX:%=%/.ready)
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/python -m pytest --quiet --numprocesses auto

# Fixes are checked by onnx and ONNX Runtime, whose bugs differ by release.
test-oldest: $(VENV)/oldest/.ready
	ONNXLINT_TEST_RTX_PYTHONS= $(VENV)/oldest/bin/python -m pytest --quiet --numprocesses auto tests/fix

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m tools.rule_pages --check

docs: $(VENV)/.dev
	$(BIN)/python -m tools.rule_pages

$(VENV)/.rtx: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable ".[rtx]"
	touch $@

$(VENV)/.dev: $(VENV)/.rtx
	$(INSTALL) --editable ".[dev]"
	touch $@

# Each of pyproject.toml's dependencies at its lower bound.
$(VENV)/oldest/.ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --editable ".[rtx]" pytest pytest-xdist \
		$$(sed -n '/^dependencies/,/^]/s/ *"\(.*\)>=\([^",]*\).*/\1==\2/p' pyproject.toml)
	touch $@

$(VENV)/rtx-%/.ready: | $(VENV)/.rtx
	$(PYTHON) -m venv --without-pip $(@D)
	$(INSTALL) --target "$$($(@D)/bin/python -c 'import site; print(site.getsitepackages()[0])')" "tensorrt-rtx==$*.*"
	touch $@
