# `sam build` runs these two targets in a scratch copy of this folder.

# Lambda's Python, with pip: that of an active virtual environment may have none.
PYTHON := $(shell which -a python3.13 | while read -r python; do \
	"$$python" -c 'import pip' 2>/dev/null && echo "'$$python'" && break; done)
ifeq ($(PYTHON),)
$(error Building a layer needs python3.13 on PATH, with pip)
endif

TARGET := $(ARTIFACTS_DIR)/python

# Wheels for Lambda, whatever this machine is. Its glibc is 2.34, and pip infers no older tag.
GLIBC := 34 31 28 27 26 24 17 5
PLATFORMS := $(GLIBC:%=--platform manylinux_2_%_x86_64) --platform manylinux2014_x86_64
INSTALL := $(PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile \
	--only-binary :all: $(PLATFORMS) --target "$(TARGET)"

# Lambda cannot cache bytecode, and SAM's zip resets the dates that ordinary bytecode is checked
# against. Scripts name this machine's Python, which would make each build a new layer version.
# Some packages ship files that do not compile and are never imported, so that is no failure.
define finish
	rm -rf "$(TARGET)/bin" "$(TARGET)"/*.dist-info/RECORD
	find "$(TARGET)" -name __pycache__ -prune -exec rm -r {} +
	-$(PYTHON) -m compileall -q --invalidation-mode unchecked-hash -s "$(ARTIFACTS_DIR)" -p /opt "$(TARGET)"
endef

.SILENT:
.PHONY: build-CoreLayer build-AgentsLayer

build-CoreLayer:
	$(INSTALL) --no-deps -r core/requirements.txt
	cp -R core/sayso "$(TARGET)"
	rm -rf "$(TARGET)/sayso/cli" "$(TARGET)/sayso/project"
	$(finish)

# Only a project that has pinned MCP tools carries the SDK.
MCP_SDK := $(if $(wildcard agents/mcp-tools.json),"mcp~=2.4")

# Both layers unpack into one folder, so a package that is in both must be the same version.
build-AgentsLayer:
	$(PYTHON) -m compileall -q agents
	mkdir -p "$(TARGET)"
	$(INSTALL) $(MCP_SDK) -r agents/requirements.txt -c core/requirements.txt
	cp -R agents/* "$(TARGET)"
	$(finish)
