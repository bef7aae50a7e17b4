# End-to-end tests, and the programs that they run. Each C or C++ file under tests/, outside the folders
# below, is one program; one named *_lib.c is a shared library. To link more:
#   $(BUILD)/tests/x/y: LDLIBS += -lz
PYTHON ?= /usr/bin/python3
RUN_PYTHON = BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -B
PYTEST = $(RUN_PYTHON) -m pytest -q $(PYTEST_FLAGS)

NO_PROGRAMS := $(addsuffix /%,$(addprefix tests/,corpus fuzz runtimes support unit))
PROGRAM_SOURCES := $(filter-out $(NO_PROGRAMS),$(call sources,tests) $(shell find tests -name '*.cc'))
PROGRAMS := $(addprefix $(BUILD)/,$(patsubst %_lib,%_lib.so,$(basename $(PROGRAM_SOURCES))))

SUPPORT := $(BUILD)/tests/libsupport.a
SUPPORT_SOURCES := $(filter-out tests/support/filter.c,$(call sources,tests/support))
$(SUPPORT): $(call objects,$(SUPPORT_SOURCES))
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcs $@ $^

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
TOYS := $(filter $(BUILD)/tests/toys/%,$(PROGRAMS))

$(BUILD)/tests/toys/lives: LDLIBS += -Wl,-rpath,'$$ORIGIN'
$(BUILD)/tests/hosts/own_libraries: LDLIBS += $(shell $(PKG_CONFIG) --libs capstone libunwind)
# The lazy binder would not fit on its signal stack.
$(BUILD)/tests/hosts/signals: LDLIBS += -Wl,-z,now

FILTERING := $(BUILD)/tests/tools/confine $(BUILD)/tests/hosts/surroundings
$(FILTERING): $(call objects,tests/support/filter.c)
$(FILTERING): LDLIBS += -lseccomp

.PHONY: programs toys e2e e2e-quick
programs: $(PROGRAMS)
toys: $(TOYS)

test: e2e-quick
e2e-quick: all programs
	$(PYTEST) -m 'not slow'

e2e: all programs
	$(PYTEST)
