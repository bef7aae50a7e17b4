# The corpus tools, which scripts/corpus runs: a library that logs the tracker's calls, and their player.
CORPUS_TOOLS := $(addprefix $(BUILD)/tests/corpus/,librecorder.so replay)

$(BUILD)/tests/corpus/replay: $(call objects,tests/corpus/replay.c) $(PURE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(CAPSTONE_LIBS)
