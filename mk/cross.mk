# Builds for AArch64 on another machine, with what scripts/install-arm64 puts in place.
# tests/e2e/test_aarch64.py runs the results under qemu-user.
ARM64_ROOT ?= $(or $(JITSPY_ARM64_ROOT),/opt/jitspy-arm64)

.PHONY: arm64
arm64:
	$(MAKE) BUILD=$(BUILD)/arm64 CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar CFLAGS='-O2 -g' LDFLAGS= \
	    CAPSTONE_CFLAGS='-isystem $(ARM64_ROOT)/usr/include/capstone' \
	    CAPSTONE_LIBS=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/libcapstone.a \
	    $(BUILD)/arm64/libjitspy.so toys
