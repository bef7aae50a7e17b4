# The library and the command.
LIBRARY := $(BUILD)/libjitspy.so
all: $(LIBRARY) $(BUILD)/jitspy

# What runs while loading comes first, so that a process with no JIT faults in one stretch of code.
AT_LOAD := $(wildcard $(addprefix preload/,engine/life.c engine/parts.c engine/recorder.c engine/engine.c engine/worker.c hooks/lifetime.c \
                                           sampler/sampler.c) \
                      $(addprefix os/,next.c objects.c dynamic_symbols.c log.c settings.c filter.c sys.c thread.c))
LIBRARY_SOURCES := $(AT_LOAD) $(filter-out $(AT_LOAD),$(call sources,preload) $(RUNTIME_HOSTS))
LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES)) $(SHARED)

# -z now: a hook must never enter the lazy binder.  -z nodelete: the worker may outlive a dlclose.
LIBRARY_LDFLAGS := -shared -pthread -Wl,-z,now,-z,relro,-z,defs,-z,nodelete,-z,noexecstack \
                   -Wl,-z,start-stop-visibility=hidden,--gc-sections,--exclude-libs,ALL,--as-needed,-Bsymbolic-functions
# Every process pays for each mapping and each page that loading touches: two segments instead of four.
LIBRARY_LDFLAGS += -Wl,-z,noseparate-code
# preload/capstone.c has the other half.
LIBRARY_LDFLAGS += -Wl,--wrap=cs_open,--wrap=qsort,--version-script=preload/hooks/versions.map
# A test variant adds its own objects:  $(LINK_LIBRARY) -o $@ extra.o
LINK_LIBRARY = $(CC) $(CFLAGS) $(LDFLAGS) $(LIBRARY_LDFLAGS) $(LIBRARY_OBJECTS) $(CAPSTONE_LIBS) -ldl

# Hooks define libc's functions, which these macros would turn into others. LTO loses those in assembly.
$(addprefix $(BUILD)/obj/,preload/%.o os/%.o capture/%.o runtimes/%.o): \
	COMPILE += -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -U_TIME_BITS -fno-lto

$(LIBRARY): $(LIBRARY_OBJECTS) preload/hooks/versions.map
	$(LINK_LIBRARY) -o $@

CLI_LIBS ?= $(shell $(PKG_CONFIG) --libs libdw libelf zlib libmicrohttpd ncursesw yajl) -liberty -lm -pthread
CLI_OBJECTS := $(call objects,$(call sources,cli) $(RUNTIME_RECORDERS) $(wildcard runtimes/*/host/walker.c))

$(BUILD)/jitspy: $(CLI_OBJECTS) $(SHARED)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections -o $@ $^ $(CAPSTONE_LIBS) $(CLI_LIBS)

$(call objects,cli/formats/flame.c): cli/formats/flame.js
$(call objects,cli/learn/templates.c): $(wildcard cli/learn/templates/*)
