# `jitspy record` unwinds copied stacks through libunwind's remote interface.
CLI_LIBS += $(shell $(PKG_CONFIG) --libs libunwind-generic)

.PHONY: bench-sampler
bench: bench-sampler
bench-sampler: all programs
	set -e; for figure in overlap stacks cost inject; do $(RUN_PYTHON) -m bench.sampler $$figure; done
