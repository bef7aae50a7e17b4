# Builds for other systems, which tests/ports/test_ports.py makes and runs. See docs/porting.md.
.PHONY: musl old-glibc ppc64el

# The library and some hosts for musl. Where musl is the system's libc, plain `make` does.
# musl-gcc leaves out the index by which the recorder finds unwind rules, unless it is asked.
MUSL := $(BUILD)/musl
musl: | $(MUSL)/include
	$(MAKE) BUILD=$(MUSL) CC=musl-gcc CPPFLAGS='$(CPPFLAGS) -isystem $(MUSL)/include' \
		LDFLAGS='$(LDFLAGS) -Wl,--eh-frame-hdr' \
		CAPSTONE_LIBS='$(shell $(CC) -print-file-name=libcapstone.a) $(MUSL)/tests/libsupport.a' \
		toys $(addprefix $(MUSL)/tests/preload/sampler/,work signals) $(MUSL)/libjitspy.so

# musl-gcc sees none of the system's headers, and must see only the kernel's.
$(MUSL)/include:
	@mkdir -p $@
	ln -s /usr/include/linux /usr/include/asm-generic /usr/include/$(shell $(CC) -print-multiarch)/asm $@

# Toy JITs that run on the glibc in the folder SYSROOT. Beside them goes the usual library.
# With libc first in the link, a toy that has no threads gets no libpthread.
OLD_GLIBC := $(BUILD)/old-glibc
OLD_GLIBC_LDFLAGS = -B$(SYSROOT)/usr/lib64 -L$(SYSROOT)/lib64 -Wl,--disable-new-dtags,--no-as-needed,-lc,--as-needed \
                    -Wl,-rpath,$(SYSROOT)/lib64,--dynamic-linker,$(wildcard $(SYSROOT)/lib64/ld-2.*.so)
old-glibc: $(LIBRARY)
	$(MAKE) BUILD=$(OLD_GLIBC) CFLAGS='-O2 --sysroot=$(SYSROOT)' LDFLAGS='$(OLD_GLIBC_LDFLAGS)' toys
	cp $(LIBRARY) $(OLD_GLIBC)

# The library for a machine whose instructions the scanner does not know, with the libraries in SYSROOT.
PPC64EL := $(BUILD)/ppc64el
ppc64el:
	$(MAKE) BUILD=$(PPC64EL) CC=powerpc64le-linux-gnu-gcc CFLAGS=-O0 SUPPORT= \
		CAPSTONE_LIBS=$(SYSROOT)/usr/lib/powerpc64le-linux-gnu/libcapstone.a \
		$(PPC64EL)/libjitspy.so $(PPC64EL)/tests/ports/copier

# Builds for AArch64 on another machine, with what scripts/install-arm64 puts in place: `arm64` the library
# and the toy JITs, `arm64-record` the command and the samplers' hosts. Tests run them under qemu-user.
ARM64_ROOT ?= $(or $(JITSPY_ARM64_ROOT),/opt/jitspy-arm64)
ARM64_LIBS = $(ARM64_ROOT)/usr/lib/aarch64-linux-gnu
ARM64_SETTINGS = BUILD=$(BUILD)/arm64 CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar CFLAGS=-O1 \
    CAPSTONE_CFLAGS='-isystem $(ARM64_ROOT)/usr/include/capstone' CAPSTONE_LIBS=$(ARM64_LIBS)/libcapstone.a

.PHONY: arm64 arm64-record
arm64:
	$(MAKE) $(ARM64_SETTINGS) LDFLAGS= $(BUILD)/arm64/libjitspy.so toys

arm64-record:
	$(MAKE) $(ARM64_SETTINGS) LDFLAGS='-Wl,--allow-shlib-undefined' \
	    CPPFLAGS='-idirafter $(ARM64_ROOT)/usr/include -idirafter $(ARM64_ROOT)/usr/include/aarch64-linux-gnu' \
	    CLI_LIBS='$(addprefix $(ARM64_LIBS)/lib,dw.so elf.so z.so microhttpd.so ncursesw.a tinfo.a yajl.so iberty.a) -lm' \
	    all $(addprefix $(BUILD)/arm64/tests/preload/sampler/,work signals)
