# libjitspy.so. A test variant adds its own objects:  $(LINK_LIBRARY) -o $@ extra.o
LIBRARY         := $(BUILD)/libjitspy.so
# What runs while loading comes first, so that a process with no JIT faults in one stretch of code.
AT_LOAD := $(addprefix preload/,engine/life.c engine/parts.c engine/engine.c engine/worker.c hooks/next.c hooks/objects.c \
             hooks/lifetime.c log.c settings.c os/filter.c os/sys.c os/thread.c sampler/sampler.c)
LIBRARY_OBJECTS := $(call objects,$(AT_LOAD) $(filter-out $(AT_LOAD),$(call sources,preload))) $(PURE)

# -z now: a hook must never enter the lazy binder.  -z nodelete: the worker may outlive a dlclose.
LIBRARY_LDFLAGS += -shared -pthread -Wl,-z,now,-z,relro,-z,defs,-z,nodelete,-z,noexecstack \
                   -Wl,-z,start-stop-visibility=hidden,--gc-sections,--exclude-libs,ALL,--as-needed,-Bsymbolic-functions
# Every process pays for each mapping and each page that loading touches: two segments instead of four.
LIBRARY_LDFLAGS += -Wl,-z,noseparate-code
LINK_LIBRARY = $(CC) $(CFLAGS) $(LDFLAGS) $(LIBRARY_LDFLAGS) $(LIBRARY_OBJECTS) $(CAPSTONE_LIBS) -ldl

# Hooks define libc's functions, which these macros would turn into others. LTO loses those in assembly.
$(BUILD)/obj/preload/%.o: COMPILE += -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -U_TIME_BITS -fno-lto

all: $(LIBRARY)
$(LIBRARY): $(LIBRARY_OBJECTS)
	$(LINK_LIBRARY) -o $@

# The layer over the kernel, for unit tests of the library's parts. They keep libc's heap.
OS_OBJECTS := $(call objects,$(addprefix preload/,log.c settings.c os/bpf.c os/file.c os/filter.c \
                                                   os/maps.c os/peek.c os/stack.c os/sys.c))
UNIT := $(BUILD)/tests/unit/preload
$(UNIT)/settings_test $(UNIT)/os/file_test $(UNIT)/os/filter_test $(UNIT)/os/stack_test: $(OS_OBJECTS)
$(UNIT)/os/glance_test: $(OS_OBJECTS) $(call objects,preload/os/glance.c)
$(UNIT)/os/heap_test: $(OS_OBJECTS) $(call objects,preload/os/heap.c)
$(UNIT)/hooks/page_set_test: $(OS_OBJECTS) $(call objects,preload/hooks/page_set.c)
$(UNIT)/hooks/objects_test: $(call objects,preload/hooks/objects.c)
$(UNIT)/engine/ring_test: $(OS_OBJECTS) $(call objects,preload/engine/ring.c)
$(UNIT)/engine/pace_test: $(call objects,preload/engine/pace.c)
$(UNIT)/watcher/regions_test: $(OS_OBJECTS) $(call objects,preload/watcher/regions.c preload/os/atlas.c)
