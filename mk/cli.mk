# The jitspy command, from all .c files under cli/. Its unit tests link all but main.
CLI_LIBS ?= $(shell $(PKG_CONFIG) --libs libdw libelf zlib) -liberty -lm
CLI_ARCHIVE := $(BUILD)/libcli.a
CLI_OBJECTS := $(call objects,$(call sources,cli))

all: $(BUILD)/jitspy
$(BUILD)/jitspy: $(CLI_OBJECTS) $(PURE)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections -o $@ $^ $(CAPSTONE_LIBS) $(CLI_LIBS)

$(call objects,cli/formats/flame.c): cli/formats/flame.js

$(CLI_ARCHIVE): $(filter-out %/cli/main.o,$(CLI_OBJECTS))
	rm -f $@ && $(AR) rcs $@ $^

CLI_UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter %_test.c,$(call sources,tests/unit/cli)))
$(CLI_UNIT_TESTS): $(CLI_ARCHIVE)
$(CLI_UNIT_TESTS): UNIT_LIBS += $(CLI_LIBS)

# bench-report needs 2 GB in /tmp. bench-diff records for seven minutes, and is run by name.
.PHONY: bench-report bench-diff
bench: bench-report
bench-report bench-diff: bench-%: all
	@$(RUN_PYTHON) tests/cli/bench.py $* $(BENCH_FLAGS)
