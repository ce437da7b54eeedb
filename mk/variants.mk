# SPDX-License-Identifier: Apache-2.0
# The builds for tests. Each is the whole Makefile again, with other flags and a folder of its own.

# _FORTIFY_SOURCE turns calls into ones that the sanitizers do not intercept.
SANITIZER_FLAGS := -DVFPLUG_FAULTS -O1 -U_FORTIFY_SOURCE -fno-omit-frame-pointer
ASAN_FLAGS := $(SANITIZER_FLAGS) -fsanitize=address,undefined -fno-sanitize-recover=all

faults_FLAGS := -DVFPLUG_FAULTS
checked_FLAGS := $(ASAN_FLAGS)
tsan_FLAGS := $(SANITIZER_FLAGS) -fsanitize=thread
fuzz_FLAGS := $(ASAN_FLAGS) -fsanitize=fuzzer-no-link

variant = --no-print-directory BUILD=$(BUILD)/$(1) VARIANT_FLAGS='$($(1)_FLAGS)'

.PHONY: faults checked tsan programs

programs: $(PROGRAMS)
	@:

faults checked tsan:
	@$(MAKE) $(call variant,$@) programs
