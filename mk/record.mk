# `jitspy record` unwinds copied stacks through libunwind's remote interface.
CLI_LIBS += $(shell $(PKG_CONFIG) --libs libunwind-generic)

.PHONY: bench-sampler
bench: bench-sampler
bench-sampler: all programs
	set -e; for figure in overlap stacks cost inject; do $(RUN_PYTHON) -m bench.sampler $$figure; done

# The recorder for AArch64, which tests/e2e/test_sampler_aarch64.py runs under qemu-user. See cross.mk.
ARM64_LIBS = $(ARM64_ROOT)/usr/lib/aarch64-linux-gnu
.PHONY: arm64-record
arm64-record:
	$(MAKE) BUILD=$(BUILD)/arm64 CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar CFLAGS='-O2 -g' \
	    CPPFLAGS='-idirafter $(ARM64_ROOT)/usr/include -idirafter $(ARM64_ROOT)/usr/include/aarch64-linux-gnu' \
	    CAPSTONE_CFLAGS='-isystem $(ARM64_ROOT)/usr/include/capstone' CAPSTONE_LIBS=$(ARM64_LIBS)/libcapstone.a \
	    LDFLAGS='-Wl,--allow-shlib-undefined' \
	    CLI_LIBS='$(addprefix $(ARM64_LIBS)/lib,dw.so elf.so z.so iberty.a unwind-aarch64.so unwind.so) -lm' \
	    all $(addprefix $(BUILD)/arm64/tests/sampler/,work signals)
