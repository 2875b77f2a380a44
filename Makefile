PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
CONSTRAINTS := constraints.txt
# Where pip finds the build of torch to install; see "CPU or GPU" in the README.
TORCH_INDEX ?=

.PHONY: install demo test test-deployment test-release test-oldest figures

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX)) -c $(CONSTRAINTS) torch
	$(BIN)/pip install -c $(CONSTRAINTS) -e '.[dev]'
	touch $@

demo: install
	$(BIN)/fedunlearn experiment --engine ray --set audit=true

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/pytest -n 2 --dist loadfile

test-deployment: install
	$(BIN)/pytest -v -m "" tests/deployment

test-release: install
	TORCH_INDEX=$(TORCH_INDEX) $(BIN)/pytest -v -m long tests/release tests/fedunlearn/engines

# With the lowest version of each dependency that pyproject.toml allows.
test-oldest:
	mkdir -p build && sed -n 's/^    "\([a-z0-9-]*\)[>=]=\([0-9.]*\).*/\1==\2/p' pyproject.toml > build/oldest.txt
	$(MAKE) install VENV=build/oldest CONSTRAINTS=build/oldest.txt
	build/oldest/bin/pytest -n 2 --dist loadfile

# Runs a page's commands as they are written, in a new folder under results/.
figures: install
	@test -f "docs/$(PAGE).md" || { echo "give PAGE=NAME, for docs/NAME.md" >&2; exit 2; }
	mkdir -p results/figures && cd "$$(mktemp -d results/figures/$(PAGE)-XXXX)" && \
	PATH="$(CURDIR)/$(BIN):$$PATH" PYTHONPATH="$(CURDIR)" \
	bash -ec "$$(sed -n '/^```sh$$/,/^```$$/{/^```/!p}' "$(CURDIR)/docs/$(PAGE).md")"
