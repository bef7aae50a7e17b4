# Builds for AArch64 on another machine, with what scripts/install-arm64 puts in place: `arm64` the library
# and the toy JITs, `arm64-record` the command and the samplers' hosts. Tests run them under qemu-user.
ARM64_ROOT ?= $(or $(JITSPY_ARM64_ROOT),/opt/jitspy-arm64)
ARM64_LIBS = $(ARM64_ROOT)/usr/lib/aarch64-linux-gnu
ARM64_SETTINGS = BUILD=$(BUILD)/arm64 CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar CFLAGS='-O2 -g' \
    CAPSTONE_CFLAGS='-isystem $(ARM64_ROOT)/usr/include/capstone' CAPSTONE_LIBS=$(ARM64_LIBS)/libcapstone.a

.PHONY: arm64 arm64-record
arm64:
	$(MAKE) $(ARM64_SETTINGS) LDFLAGS= $(BUILD)/arm64/libjitspy.so toys

arm64-record:
	$(MAKE) $(ARM64_SETTINGS) LDFLAGS='-Wl,--allow-shlib-undefined' \
	    CPPFLAGS='-idirafter $(ARM64_ROOT)/usr/include -idirafter $(ARM64_ROOT)/usr/include/aarch64-linux-gnu' \
	    CLI_LIBS='$(addprefix $(ARM64_LIBS)/lib,dw.so elf.so z.so iberty.a unwind-aarch64.so unwind.so) -lm' \
	    all $(addprefix $(BUILD)/arm64/tests/sampler/,work signals)
