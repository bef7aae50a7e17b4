# libjitspy.so. A test variant adds its own objects:  $(LINK_LIBRARY) -o $@ extra.o
LIBRARY         := $(BUILD)/libjitspy.so
LIBRARY_OBJECTS := $(call objects,$(call sources,preload)) $(PURE)

# -z now: a hook must never enter the lazy binder.  -z nodelete: the worker may outlive a dlclose.
LIBRARY_LDFLAGS += -shared -pthread -Wl,-z,now,-z,relro,-z,nodelete,-z,noexecstack \
                   -Wl,--gc-sections,--exclude-libs,ALL,--as-needed,-Bsymbolic-functions
LINK_LIBRARY = $(CC) $(CFLAGS) $(LDFLAGS) $(LIBRARY_LDFLAGS) $(LIBRARY_OBJECTS) $(CAPSTONE_LIBS) -ldl

# Hooks define libc's functions, which these macros would turn into others.
$(BUILD)/obj/preload/%.o: COMPILE += -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -U_TIME_BITS

all: $(LIBRARY)
$(LIBRARY): $(LIBRARY_OBJECTS)
	$(LINK_LIBRARY) -o $@
