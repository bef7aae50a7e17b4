# `make lint` checks the whole tree, and `make format` rewrites it. clang-tidy runs again only on the
# files that changed since it passed them.
RUFF ?= $(firstword $(shell command -v ruff) $(wildcard $(or $(JITSPY_RUNTIMES),/opt/jitspy-runtimes)/ruff/bin/ruff))

LINTED_FOLDERS := base capture cli codemap include os preload runtimes scanner tests
C_FILES = $(sort $(shell find $(LINTED_FOLDERS) -name '*.[ch]' -o -name '*.cc'))
SHELL_FILES = $(shell grep -rlE '^\#! ?/(usr/)?bin/(env )?(ba)?sh' packaging scripts tests .ci) $(shell find . -name '*.bash' -not -path './$(BUILD)/*')
# A workload needs its runtime's headers, which are optional.
TIDY_FILES := $(filter-out tests/runtimes/workloads/%,$(call sources,$(LINTED_FOLDERS)))
# How many states the static analyzer explores in one function. Its own default, 225000, takes five times as
# long:  make lint TIDY_STATES=225000
TIDY_STATES ?= 40000
TIDY_BUDGET = -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_STATES)

.PHONY: lint lint-quick lint-format lint-tidy lint-shell lint-python lint-layers format
lint: lint-quick lint-tidy
lint-quick: lint-layers lint-format lint-shell lint-python

lint-layers:
	@$(RUN_PYTHON) -m lint.layers

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-tidy: $(TIDY_FILES:%=$(BUILD)/tidy/%.ok)
$(BUILD)/tidy/%.ok: % .clang-tidy $(shell find $(LINTED_FOLDERS) -name '*.h')
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(OWN_CPPFLAGS) $(CPPFLAGS) -std=gnu11 $(TIDY_BUDGET) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@mv $@.log $@

lint-shell:
	@shellcheck -x $(SHELL_FILES)

lint-python:
	@$(if $(RUFF)$(REQUIRE_ALL),$(or $(RUFF),ruff) check --quiet --no-cache,echo 'SKIPPED lint-python needs ruff')

format:
	clang-format -i $(C_FILES)
	$(or $(RUFF),ruff) check --quiet --no-cache --fix
