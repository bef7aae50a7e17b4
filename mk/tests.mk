# Each tests/**/*_test.c is a Check program, and each test_*.py holds end-to-end tests. Any other C or C++ file
# there, outside the folders in NO_PROGRAMS, is a program that those run; one named *_lib.c is a shared library.
PYTHON ?= /usr/bin/python3
RUN_PYTHON = BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -B
PYTEST = $(RUN_PYTHON) -m pytest -q $(PYTEST_FLAGS)

.PHONY: test unit unit-programs e2e e2e-quick programs toys corpus-tools faults tsan asan asan-programs with-clang
test: unit e2e-quick

e2e-quick: all programs
	$(PYTEST) -m 'not slow'

e2e: all programs
	$(PYTEST)

# Unit tests take what they need from archives. One for a part of the library names its objects:
#   $(BUILD)/tests/preload/x_test: $(call objects,preload/x.c)
UNIT_SOURCES := $(filter %_test.c,$(call sources,tests))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(UNIT_SOURCES))
UNIT_SUPPORT := $(call objects,$(wildcard tests/support/unit_*.c))

CLI_ARCHIVE := $(BUILD)/libcli.a
$(CLI_ARCHIVE): $(filter-out %/cli/main.o,$(CLI_OBJECTS))
	$(ARCHIVE)

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(UNIT_SUPPORT) $(CLI_ARCHIVE) $(SHARED)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections -o $@ $(filter %.o,$^) $(CLI_ARCHIVE) $(SHARED) \
		$(CAPSTONE_LIBS) $(CLI_LIBS) $(shell $(PKG_CONFIG) --libs check)

$(BUILD)/tests/preload/heap_test: $(call objects,preload/heap.c)
$(BUILD)/tests/preload/walk/probed_memory_test: $(call objects,preload/walk/probed_memory.c preload/walk/removals.c)
$(BUILD)/tests/preload/page_set_test: $(call objects,preload/hooks/page_set.c)

unit-programs: $(UNIT_TESTS)
unit: $(UNIT_TESTS:%=%.run)
%_test.run: %_test
	@$<

NO_PROGRAMS := $(addsuffix /%,$(addprefix tests/,fuzz support runtimes/workloads scanner/corpus))
PROGRAM_SOURCES := $(filter-out $(NO_PROGRAMS) $(UNIT_SOURCES),$(call sources,tests) $(shell find tests -name '*.cc'))
PROGRAMS := $(addprefix $(BUILD)/,$(patsubst %_lib,%_lib.so,$(basename $(PROGRAM_SOURCES))))
programs: $(PROGRAMS) $(BUILD)/tests/faulty_lib.so corpus-tools

SUPPORT := $(BUILD)/tests/libsupport.a
$(SUPPORT): $(call objects,$(filter-out tests/support/filter.c tests/support/unit_%,$(call sources,tests/support)))
	$(ARCHIVE)

PROGRAM_INPUTS = $(filter %.o %.cc,$^) $(filter %.a,$^) $(LDLIBS) -pthread -ldl -lm

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(SUPPORT)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(PROGRAM_INPUTS)

$(BUILD)/tests/%_lib.so: $(BUILD)/obj/tests/%_lib.o $(SUPPORT)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $(PROGRAM_INPUTS)

$(BUILD)/tests/%: tests/%.cc $(SUPPORT)
	@mkdir -p $(@D)
	$(CXX) $(OWN_CPPFLAGS) -Wall -Wextra $(WERROR) -O2 -g $(LDFLAGS) -o $@ $(PROGRAM_INPUTS)

# The toys need libc alone, so that they also build with musl and for another architecture.
toys: $(filter $(BUILD)/tests/toys/%,$(PROGRAMS))

$(BUILD)/tests/toys/lives: LDLIBS += -Wl,-rpath,'$$ORIGIN'
$(BUILD)/tests/capture/sources/frames_lib.so: LDLIBS += -lgcc_s
$(BUILD)/tests/preload/hosts/own_libraries: LDLIBS += $(shell $(PKG_CONFIG) --libs capstone libunwind)
$(BUILD)/obj/tests/cli/record/sleepers.o: COMPILE += -fno-omit-frame-pointer
# The lazy binder would not fit on its signal stack.
$(BUILD)/tests/preload/hosts/signals: LDLIBS += -Wl,-z,now
$(BUILD)/tests/cli/learn/pebble: LDLIBS += -s
$(BUILD)/tests/scanner/derive: $(SHARED)
$(BUILD)/tests/scanner/derive: LDLIBS += $(CAPSTONE_LIBS)

$(BUILD)/tests/bench/paired_unwind: $(CLI_OBJECTS) $(SHARED)
$(BUILD)/tests/bench/paired_unwind: LDLIBS += -Wl,--gc-sections,--wrap=unwind_sample,--wrap=process_advance \
	$(CAPSTONE_LIBS) $(CLI_LIBS)

FILTERING := $(BUILD)/tests/tools/confine $(BUILD)/tests/preload/hosts/surroundings
$(FILTERING): $(call objects,tests/support/filter.c)
$(FILTERING): LDLIBS += -lseccomp

# The library with tests/support/fault.c, which makes its system calls and allocations fail.
$(BUILD)/tests/faulty_lib.so: $(call objects,tests/support/fault.c) $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK_LIBRARY) -o $@ $<

faults: programs
	FAULT_STEP=1 $(PYTEST) tests/preload/test_faults.py

# The unit tests under ASan and UBSan, and all programs with the other compiler.
ASAN_SETTINGS = BUILD=$(BUILD)/asan CC=gcc CFLAGS='-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all'
asan:
	$(MAKE) $(ASAN_SETTINGS) unit
asan-programs:
	$(MAKE) $(ASAN_SETTINGS) unit-programs
with-clang:
	$(MAKE) BUILD=$(BUILD)/clang CC=clang CXX=clang++ CFLAGS=-O0 all programs

# The library, a threaded toy JIT and the ring's unit test under ThreadSanitizer.
tsan:
	$(MAKE) BUILD=$(BUILD)/tsan CC=gcc CFLAGS='-O1 -g -fsanitize=thread' CLI_ARCHIVE= \
		$(addprefix $(BUILD)/tsan/,libjitspy.so tests/toys/medley tests/capture/ring_test)

# What scripts/corpus runs: a library that logs the tracker's calls, and their player.
CORPUS := $(BUILD)/tests/scanner/corpus
corpus-tools: $(CORPUS)/librecorder.so $(CORPUS)/replay

$(CORPUS)/replay: $(call objects,tests/scanner/corpus/replay.c) $(SHARED)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(CAPSTONE_LIBS)

$(CORPUS)/librecorder.so: $(call objects,tests/scanner/corpus/recorder.c) $(LIBRARY_OBJECTS)
	@mkdir -p $(@D)
	$(LINK_LIBRARY) -o $@ $< $(addprefix -Wl$(comma)--wrap=tracker_,feed settle note_symbol forget)
comma := ,
