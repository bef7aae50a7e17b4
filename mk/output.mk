# The output stage's unit tests run it on the real OS layer, but with libc's allocator.
OUTPUT_UNDER_TEST := $(call objects,$(call sources,preload/output) preload/log.c preload/settings.c \
                     tests/unit/preload/output/engine.c \
                     $(addprefix preload/os/,bpf.c file.c filter.c maps.c peek.c sys.c))
$(filter $(BUILD)/tests/unit/preload/output/%,$(patsubst %.c,$(BUILD)/%,$(filter %_test.c,$(call sources,tests/unit)))): \
	$(OUTPUT_UNDER_TEST)

.PHONY: bench-hints
bench: bench-hints
bench-hints: all $(BUILD)/tests/output/puppet
	@$(RUN_PYTHON) tests/output/bench_hints.py
