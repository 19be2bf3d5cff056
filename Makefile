PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
UV := $(BIN)/uv
COMPILE := $(UV) pip compile -q --no-header --no-annotate
NOT_IN_LAYER := click mcp rich werkzeug

# What stands in for AWS runs on Lambda's Python, each tool in an environment of its own.
LAMBDA_PYTHON ?= $(or $(shell pyenv prefix 3.13 2>/dev/null),3.13)
AWS_TOOLS := sam ministack awslambdaric

# Other agent frameworks. Semantic Kernel's requirements conflict with those of the rest.
FRAMEWORKS := frameworks semantic-kernel

# The OpenID Connect issuer and the AG-UI client that Sayso is tested against.
NPM_PACKAGES := oidc-provider@9.16.1 @ag-ui/client@1.0.5

export AWS_EC2_METADATA_DISABLED := true

.PHONY: demo test lint e2e simulate bench pins

demo: $(VENV)/.app
	@$(BIN)/sayso demo

test: lint
	$(BIN)/pytest -q -n auto

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

e2e: $(VENV)/.dev $(AWS_TOOLS:%=$(VENV)-%/.installed) $(FRAMEWORKS:%=$(VENV)-%/.with-sayso) $(VENV)-npm/.packages
	$(BIN)/pytest -q -m e2e tests/e2e

simulate: $(VENV)/.dev
	$(BIN)/python -m tests.simulation --seeds 100000 --jobs 2

bench: $(VENV)/.dev
	LAMBDA_PYTHON=$(LAMBDA_PYTHON) $(BIN)/python -m bench

pins: $(UV)
	$(COMPILE) --universal --python-version 3.11 pyproject.toml requirements/dev.in -o requirements/dev.txt
	printf '%s\n' $(NOT_IN_LAYER) | $(COMPILE) --python-version 3.13 --python-platform linux \
		pyproject.toml --excludes - -c requirements/dev.txt -o layers/core/requirements.txt
	$(COMPILE) --universal --python-version 3.11 pyproject.toml requirements/frameworks.in \
		--extra langchain --extra openai-agents --extra pydantic-ai -o requirements/frameworks.txt
	$(COMPILE) --universal --python-version 3.11 pyproject.toml --extra semantic-kernel -o requirements/semantic-kernel.txt
	for tool in $(AWS_TOOLS); do \
		$(COMPILE) --universal --python-version 3.13 requirements/$$tool.in -o requirements/$$tool.txt || exit; \
	done

$(UV):
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q uv

$(VENV)/.app: pyproject.toml requirements/dev.txt | $(UV)
	$(UV) pip install -q -p $(VENV) --compile-bytecode -c requirements/dev.txt -e .
	@touch $@

$(VENV)/.dev: $(VENV)/.app
	$(UV) pip install -q -p $(VENV) --compile-bytecode -r requirements/dev.txt
	@touch $@

$(VENV)-npm/.packages: Makefile
	npm install --silent --prefix $(@D) --no-save --no-package-lock --ignore-scripts --no-audit $(NPM_PACKAGES)
	@touch $@

$(VENV)-%/.installed: requirements/%.txt | $(UV)
	$(UV) venv -q --clear -p $(LAMBDA_PYTHON) $(@D)
	$(UV) pip install -q -p $(@D) -r $<
	@touch $@

$(VENV)-%/.with-sayso: requirements/%.txt | $(UV)
	$(UV) venv -q --clear -p $(VENV) $(@D)
	$(UV) pip install -q -p $(@D) --compile-bytecode -r $< -e .
	@touch $@
