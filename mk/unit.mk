# Check unit tests: each tests/unit/**/*_test.c is one program. One that needs more than the pure
# folders names it in its part's .mk file:  $(BUILD)/tests/unit/x/y_test: $(call objects,x/y.c)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter %_test.c,$(call sources,tests/unit)))
UNIT_LIBS  = $(CAPSTONE_LIBS) $(shell $(PKG_CONFIG) --libs check)

$(BUILD)/tests/unit/%_test: $(BUILD)/obj/tests/unit/%_test.o $(call objects,tests/unit/main.c) $(PURE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter-out $(PURE),$(filter %.a,$^)) $(PURE) $(UNIT_LIBS)

.PHONY: unit
test: unit
unit: $(UNIT_TESTS)
	@set -e; for program in $^; do $$program; done
