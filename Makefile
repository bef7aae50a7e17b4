# Builds everything into build/. Each part's rules are in mk/.
VERSION := 0.1.0
BUILD   ?= build
CFLAGS  ?= -O2 -g
PKG_CONFIG ?= pkg-config

ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
CAPSTONE_CFLAGS ?= $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags capstone))
CAPSTONE_LIBS   ?= $(shell $(PKG_CONFIG) --libs-only-L capstone) -l:libcapstone.a

# CI sets WERROR=-Werror; a user's newer compiler must not fail the build on a new warning.
OWN_CPPFLAGS = -D_GNU_SOURCE -DJITSPY_VERSION='"$(VERSION)"' -I. -Iinclude $(CAPSTONE_CFLAGS)
OWN_CFLAGS   = -std=gnu11 -Wall -Wextra -Wshadow $(WERROR) -fPIC -fvisibility=hidden \
               -ffunction-sections -fdata-sections
COMPILE      = $(CC) $(OWN_CPPFLAGS) $(CPPFLAGS) $(OWN_CFLAGS) $(CFLAGS)

sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

# The folders that do no I/O and keep no state serve the library, the command and the tests alike.
PURE := $(BUILD)/libpure.a
# The archive's allocator is libc's; the library links its own first.
$(PURE): $(call objects,$(call sources,base codemap scanner))
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c $< -o $@

.DEFAULT_GOAL := all
.PHONY: all test bench clean
.SECONDARY:
all:
test:
bench:
clean:
	rm -rf $(BUILD)

include $(sort $(wildcard mk/*.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
