# What the library costs. For example:  make bench-own BENCH_FLAGS='luajit node --rounds 9'
COST_BENCHMARKS := $(addprefix bench-,own host wall start pair sleeping many)

.PHONY: $(COST_BENCHMARKS) bench-soak
# The soak takes ten minutes, and is run by name.
bench: $(COST_BENCHMARKS)
$(COST_BENCHMARKS) bench-soak: bench-%: all programs
	@$(RUN_PYTHON) -m bench $* $(BENCH_FLAGS)
