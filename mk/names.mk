# The sources of names.
LIBRARY_LDFLAGS += -Wl,--version-script=preload/names/frames.map
$(BUILD)/libjitspy.so: preload/names/frames.map

NAMES_PARSERS := $(call sources,preload/names/parse)
$(patsubst %.c,$(BUILD)/%,$(call sources,tests/unit/preload/names/parse)): $(call objects,$(NAMES_PARSERS))
$(BUILD)/tests/names/frames_lib.so: LDLIBS += -lgcc_s

EXITS ?= 20
.PHONY: bench-exits
bench: bench-exits
bench-exits: all
	$(RUN_PYTHON) tests/names/exits.py $(EXITS)
