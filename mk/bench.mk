# SPDX-License-Identifier: Apache-2.0
# make bench. BENCH_OPTIONS go to tests/bench/run.

BENCH_OPTIONS ?= --chart docs/performance.svg

.PHONY: bench

bench:
	$(call need,$(TEST_PACKAGES))
	@$(MAKE) $(parallel) programs $(BUILD)/tests/lab/verbs_user
	@tests/bench/run --build $(relative_build) $(BENCH_OPTIONS)
