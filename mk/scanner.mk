# The program with which tests compare the scanner's unwind rules to a compiler's.
$(BUILD)/tests/scanner/derive: $(PURE)
$(BUILD)/tests/scanner/derive: LDLIBS += $(CAPSTONE_LIBS)

# How many stacks perf unwinds through generated code. STACKS takes options and the names of runs.
.PHONY: stacks
stacks: all
	$(RUN_PYTHON) -m runtimes.stacks $(STACKS)
