# SPDX-License-Identifier: Apache-2.0
# The tests and the demos. tests/run does the running and the counting.

FUZZ_SECONDS ?= 300
FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))

TEST_FLAGS := -Itests/unit -Ihooks
CMOCKA_SOURCES := $(wildcard tests/unit/test_*.c tests/kernel/test_*.c)
CMOCKA_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(CMOCKA_SOURCES))
REPLAY_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/fuzz_*.c))
TEST_HELPERS := $(filter-out $(CMOCKA_SOURCES),$(wildcard tests/unit/*.c tests/kernel/*.c))
# Archives, so that a test can define a module's functions in its place.
TEST_ARCHIVES := $(BUILD)/tests/parts.a $(MODULES)

# The guest has the checkout at another path.
relative_build = $(patsubst $(CURDIR)/%,%,$(BUILD))

.PHONY: check check-quick test test-all test-lab test-kubernetes soak fuzz demo lab-demo
.PHONY: checked-tests c-tests fuzz-runs

check:
	$(call need,$(TEST_PACKAGES))
	@$(MAKE) $(parallel) all checked-tests tsan releases
	@tests/run --build $(BUILD) unit kernel fuzz system

check-quick:
	$(call need,$(TEST_PACKAGES))
	@$(MAKE) $(parallel) checked-tests releases
	@tests/run --build $(BUILD) --quick unit kernel fuzz system

test-lab:
	$(call need,python3)
	@$(MAKE) $(parallel) all faults
	@tests/run --build $(BUILD) lab scenarios no-tcx rdma

test-kubernetes:
	$(call need,python3)
	@$(MAKE) $(parallel) all faults static-hook
	@tests/run --build $(BUILD) kubernetes

test:
	$(call need,$(TEST_PACKAGES))
	@$(MAKE) $(parallel) all faults static-hook
	@tests/run --build $(BUILD) $(addprefix --make=,checked-tests tsan releases) $(RUN_OPTIONS)

test-all:
	@$(MAKE) --no-print-directory --keep-going RUN_OPTIONS=--matrices test test-cluster test-packages

soak:
	$(call need,$(TEST_PACKAGES))
	@$(MAKE) $(parallel) all faults
	@tests/soak/run --build $(relative_build)/faults $(SOAK_OPTIONS)

demo:
	$(call need,$(DEMO_PACKAGES))
	@$(MAKE) $(parallel) programs
	@demo/run --build $(BUILD)

lab-demo:
	$(call need)
	@$(MAKE) $(parallel) programs
	@tests/lab/run demo/run --build $(relative_build) --vfs

fuzz:
	$(call need,$(FUZZ_PACKAGES))
	@$(MAKE) $(parallel) $(call variant,fuzz) CC=$(CLANG) --keep-going fuzz-runs

# Optimising the tests' own code takes several times as long as compiling it.
checked-tests:
	@$(MAKE) $(call variant,checked) TEST_CFLAGS=-O0 programs c-tests

# The rest is made inside a variant.

c-tests: $(CMOCKA_PROGRAMS) $(REPLAY_PROGRAMS) $(BUILD)/tests/api/probe
	@:

$(BUILD)/obj/tests/%.o: private SOURCE_FLAGS += $(TEST_FLAGS)
$(BUILD)/obj/tests/%.o: private COMPILE += $(TEST_CFLAGS)

$(BUILD)/tests/parts.a: \
		$(call objects,$(TEST_HELPERS) $(filter-out %/main.c,$(HOOK_SOURCES) $(CNI_SOURCES) $(CTL_SOURCES)))
	$(call say,AR) rm -f $@; $(AR) qcs $@ $^

$(CMOCKA_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(TEST_ARCHIVES)
	$(call say,LINK) $(LINK) -o $@ $^ $(library_libs) -lcmocka

$(REPLAY_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(call objects,tests/fuzz/replay.c) $(TEST_ARCHIVES)
	$(call say,LINK) $(LINK) -o $@ $^ $(library_libs)

$(BUILD)/tests/api/probe: $(call objects,tests/api/probe.c) $(MODULES)
	$(call say,LINK) $(LINK) -o $@ $^ $(library_libs)

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(TEST_ARCHIVES)
	$(call say,LINK) $(LINK) -fsanitize=fuzzer -o $@ $^ $(library_libs)

fuzz-runs: $(addprefix fuzz-run-,$(FUZZ_TARGETS))

# libFuzzer adds new inputs to the first directory only. Before clang 18, its sanitizers can crash
# at the start where addresses are very random.
fuzz-run-%: $(BUILD)/fuzz_%
	@mkdir -p $(BUILD)/corpus/$*
	@echo "  FUZZ   $* for $(FUZZ_SECONDS) s, with its log in $<.log"
	@$$(setarch -R true 2>/dev/null && echo setarch -R) \
		$< -max_total_time=$(FUZZ_SECONDS) -timeout=30 -artifact_prefix=$<- \
		$(BUILD)/corpus/$* tests/fuzz/corpus/$* > $<.log 2>&1 || { tail -n 60 $<.log; exit 1; }
	@echo "  FUZZ   $*: $$(tail -n 1 $<.log)"
