# SPDX-License-Identifier: Apache-2.0
# make lint. Once the packages are there, each linter is a target too, and so is lint-tidy/FILE.

CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
SHELLCHECK ?= shellcheck
# Debian's own, which sees the modules that apt installs.
PYTHON ?= /usr/bin/python3

LINT_FOLDERS = $(wildcard .ci bpf daemon demo hooks include packaging scripts tests)
files_named = $(sort $(shell find $(LINT_FOLDERS) -name corpus -prune -o -name '$(1)' -print))
scripts_for = $(sort $(shell find $(LINT_FOLDERS) \( -name corpus -o -name __pycache__ \) -prune -o \
	-type f -exec awk '/^.!\/.*$(1)/ { print FILENAME } { nextfile }' {} +))
python_files = $(sort $(call files_named,*.py) $(call scripts_for,python))

# clang-tidy ends each file with a count of the warnings that it left out.
tidy = @echo '  TIDY   $<'; \
	output=$$($(CLANG_TIDY) --quiet $(2) $< -- $(1) 2>&1) || { printf '%s\n' "$$output"; exit 1; }
# It gives clang's own warnings too, also for the tests. Generated code is not ours.
TIDY_FLAGS = $(SOURCE_FLAGS) $(WARNINGS) -isystem $(GENERATED)

.PHONY: lint lint-deps lint-format lint-includes lint-shell lint-flake8 lint-mypy lint-tidy lint-always
.PHONY: lint-standin

lint-deps:
	$(call need,$(LINT_PACKAGES))

lint: lint-deps
	@$(MAKE) $(parallel) --keep-going --output-sync=target \
		lint-format lint-includes lint-shell lint-flake8 lint-mypy lint-tidy

lint-format:
	@echo '  FORMAT'
	@$(CLANG_FORMAT) --dry-run -Werror $(call files_named,*.[ch])

lint-includes:
	@echo '  INCLUDES'
	@scripts/check-includes

lint-shell:
	@echo '  SHELLCHECK'
	@$(SHELLCHECK) --external-sources $(sort $(call files_named,*.sh) $(call files_named,*.bash) $(call scripts_for,sh( |$$)))

lint-flake8:
	@echo '  FLAKE8'
	@$(PYTHON) -m flake8 $(python_files)

lint-mypy:
	@echo '  MYPY'
	@$(PYTHON) -m mypy --cache-dir $(BUILD)/mypy \
		$(foreach f,$(python_files),$(if $(filter test_%.py,$(notdir $f)),,$f))

lint-tidy: $(addprefix lint-tidy/,$(MAIN_SOURCES) $(MODULE_SOURCES) $(CTL_SOURCES) \
	$(HOOK_SOURCES) $(wildcard bpf/*.c tests/*/*.c)) lint-standin

# It needs the lab's kernel, and comes last so that tests which run beside it have fetched that.
lint-standin:
	@echo '  TIDY   tests/lab/standin/module'
	@output=$$(tests/lab/standin/tidy $(CLANG_TIDY) 2>&1) || { printf '%s\n' "$$output"; exit 1; }

lint-tidy/bpf/%: bpf/% lint-always
	$(call tidy,$(BPF_FLAGS))

# The analyzer takes most of the time, and a test's own paths are run under the sanitizers.
lint-tidy/tests/%: tests/% lint-always | generated
	$(call tidy,$(TIDY_FLAGS) $(TEST_FLAGS) $(FAULT_FLAGS),--checks='-clang-analyzer-*')

lint-tidy/%: % lint-always | generated
	$(call tidy,$(TIDY_FLAGS) $(if $(filter %/faults.c,$<),$(FAULT_FLAGS)))
