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

sources = $(if $(1),$(sort $(shell find $(1) -name '*.c')))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

ARCHIVE = @mkdir -p $(@D); rm -f $@ && $(AR) rcs $@ $^

# The layers that the library, the command and the tests share. A runtime's folder has a part for the host, a
# part for the recorder, and at its top what both need. The allocator here is libc's; the library has its own.
RUNTIME_HOSTS     := $(call sources,$(wildcard runtimes/*/host))
RUNTIME_RECORDERS := $(call sources,$(wildcard runtimes/*/recorder))
RUNTIME_SHARED    := $(sort $(wildcard runtimes/*.c runtimes/*/*.c))
SHARED := $(BUILD)/libshared.a
$(SHARED): $(call objects,$(call sources,base codemap scanner os capture) $(RUNTIME_SHARED))
	$(ARCHIVE)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c $< -o $@

.DEFAULT_GOAL := all
.PHONY: all clean
.SECONDARY:
all:
clean:
	rm -rf $(BUILD)

include $(addprefix mk/,$(addsuffix .mk,products tests fuzz bench lint ports install))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
