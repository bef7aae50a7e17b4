# `make fuzz` builds each tests/fuzz/*_fuzz.c with libFuzzer, ASan and UBSan, and runs it on the same
# inputs each time. For a longer search:  make fuzz-tracker FUZZ_FLAGS=-max_total_time=600
FUZZ_CC ?= clang
# A seed alone does not fix the inputs. Compared values and the stack's depth, which also guide the search,
# vary with the addresses that a run gets, and a reload of the inputs comes by the clock.
FUZZ_FLAGS ?= -seed=1 -use_cmp=0 -reload=0 -runs=20000 -max_total_time=15
FUZZ := $(BUILD)/fuzz
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_CFLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all \
               -fno-sanitize-coverage=stack-depth

FUZZERS := $(FUZZ_NAMES:%=$(BUILD)/tests/fuzz/%_fuzz)
$(FUZZERS): $(BUILD)/tests/fuzz/%: $(BUILD)/obj/tests/fuzz/%.o $(CLI_ARCHIVE) $(SHARED)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(CAPSTONE_LIBS) $(CLI_LIBS)

.PHONY: fuzz fuzzers $(FUZZ_NAMES:%=fuzz-%)
fuzz: $(FUZZ_NAMES:%=fuzz-%)
fuzzers:
	$(MAKE) BUILD=$(FUZZ) CC=$(FUZZ_CC) CFLAGS='$(FUZZ_CFLAGS)' $(FUZZ_NAMES:%=$(FUZZ)/tests/fuzz/%_fuzz)

# New inputs go to the first folder, so the seeds in tests/fuzz/<name>_seeds stay as they are.
$(FUZZ_NAMES:%=fuzz-%): fuzz-%: fuzzers
	@rm -rf $(FUZZ)/$*.inputs && mkdir $(FUZZ)/$*.inputs
	@$(FUZZ)/tests/fuzz/$*_fuzz $(FUZZ_FLAGS) -timeout=60 -artifact_prefix=$(FUZZ)/$*. $(FUZZ)/$*.inputs \
		$(wildcard tests/fuzz/$*_seeds) >$(FUZZ)/$*.log 2>&1 || { tail -n 60 $(FUZZ)/$*.log; exit 1; }
	@echo "fuzz-$*: $$(tail -n 1 $(FUZZ)/$*.log)"
