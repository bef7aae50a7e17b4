# Speed, memory and accuracy. For example:  make bench-own BENCH_FLAGS='luajit node --rounds 9'
# bench-soak and bench-keep-last take minutes and bench-diff hours; they are run by name.
# bench-report needs 2 GB in /tmp.
COST_BENCHMARKS := $(addprefix bench-,own host wall start pair sleeping many)
OTHER_BENCHMARKS := $(addprefix bench-,report flame top scan exits hints sampler)

.PHONY: bench $(COST_BENCHMARKS) $(OTHER_BENCHMARKS) bench-soak bench-keep-last
bench: $(COST_BENCHMARKS) $(OTHER_BENCHMARKS)

$(COST_BENCHMARKS) bench-soak: bench-%: all programs
	@$(RUN_PYTHON) -m bench $* $(BENCH_FLAGS)

bench-report bench-flame: bench-%: all
	@$(RUN_PYTHON) tests/cli/bench.py $*

bench-top: all
	@$(RUN_PYTHON) -m bench.fleet top

bench-keep-last: all
	@$(RUN_PYTHON) -m bench.fleet soak $(BENCH_FLAGS)

bench-scan: corpus-tools
	BUILD=$(BUILD) scripts/corpus bench node-tsc java-jdeps erlang

EXITS ?= 20
bench-exits: all
	$(RUN_PYTHON) tests/runtimes/exits.py $(EXITS)

bench-hints: all programs
	@$(RUN_PYTHON) tests/bench/hints.py

bench-sampler: all programs
	set -e; for figure in overlap interruptions inject; do $(RUN_PYTHON) -m bench.sampler $$figure; done

# Any other module in tests/bench/:  make bench-NAME runs tests/bench/NAME.py
bench-%: all programs
	@$(RUN_PYTHON) -m bench.$* $(BENCH_FLAGS)
