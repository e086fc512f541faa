VERSION := $(shell cat .python-version)
PYTHON ?= $(shell command -v python$(VERSION) || echo python3)
# Optional extras to install as well, such as EXTRAS=all.
EXTRAS ?=
BIN := .venv/bin
INSTALLER ?= $(BIN)/pip install
comma := ,

.PHONY: serve test lint openapi reference constraints

serve: .venv/installed-$(EXTRAS)
	exec $(BIN)/drmap serve $(ARGS)

DEV := .venv/installed-dev$(if $(EXTRAS),$(comma)$(EXTRAS))

# The kernels are compiled once here, and not by every process that the tests start at one time.
test: $(DEV)
	$(BIN)/python -c 'from drcore.warmup import warm_up; warm_up()'
	$(BIN)/pytest $(ARGS)

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

openapi: $(DEV)
	$(BIN)/python -c 'from drmap_api import app, openapi; print(openapi.render(app.create_app()))' \
		> openapi/openapi.json

reference: $(DEV)
	$(BIN)/python docs/write_reference.py > docs/reference.md

constraints: $(DEV)
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version $(VERSION) \
		--upgrade --no-header --no-annotate --quiet --output-file constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || \
		{ echo "drmap needs Python 3.14 or later; name one with PYTHON=python3.14"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv; this takes a few minutes, once."
	$(INSTALLER) --quiet --constraint constraints.txt \
		--editable '.$(if $(filter-out -,$*),[$(patsubst -%,%,$*)])'
	@touch $@
