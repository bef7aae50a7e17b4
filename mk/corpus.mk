# The corpus tools, which scripts/corpus runs: a library that logs the tracker's calls, and their player.
CORPUS_TOOLS := $(addprefix $(BUILD)/tests/corpus/,librecorder.so replay)

$(BUILD)/tests/corpus/replay: $(call objects,tests/corpus/replay.c) $(PURE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(CAPSTONE_LIBS)

TRACKER_CALLS := feed settle state forget
$(BUILD)/tests/corpus/librecorder.so: $(call objects,tests/corpus/recorder.c $(call sources,preload)) $(PURE)
	@mkdir -p $(@D)
	$(LINK_LIBRARY) -o $@ $< $(TRACKER_CALLS:%=-Wl,--wrap=tracker_%)

.PHONY: corpus-tools bench-scan
corpus-tools: $(CORPUS_TOOLS)
programs: corpus-tools

bench: bench-scan
bench-scan: corpus-tools
	BUILD=$(BUILD) scripts/corpus bench node-tsc java-jdeps erlang
