# The library with tests/support/fault.c, which makes its system calls and allocations fail.
programs: $(BUILD)/tests/faulty_lib.so
$(BUILD)/tests/faulty_lib.so: $(call objects,tests/support/fault.c) $(BUILD)/libjitspy.so
	@mkdir -p $(@D)
	$(LINK_LIBRARY) -o $@ $<

.PHONY: faults
faults: programs
	FAULT_STEP=1 $(PYTEST) tests/e2e/test_faults.py
