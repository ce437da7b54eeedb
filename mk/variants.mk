# SPDX-License-Identifier: Apache-2.0
# The builds for tests, each in a folder of its own under $(BUILD).

FAULT_FLAGS := -DVFPLUG_FAULTS
# _FORTIFY_SOURCE turns calls into ones that the sanitizers do not intercept.
SANITIZER_FLAGS := $(FAULT_FLAGS) -O1 -U_FORTIFY_SOURCE -fno-omit-frame-pointer
ASAN_FLAGS := $(SANITIZER_FLAGS) -fsanitize=address,undefined -fno-sanitize-recover=all

checked_FLAGS := $(ASAN_FLAGS)
tsan_FLAGS := $(SANITIZER_FLAGS) -fsanitize=thread
fuzz_FLAGS := $(ASAN_FLAGS) -fsanitize=fuzzer-no-link

# A build with a sanitizer is the whole Makefile again, with other flags.
variant = --no-print-directory BUILD=$(BUILD)/$(1) VARIANT_FLAGS='$($(1)_FLAGS)'
in_faults = $(patsubst $(BUILD)/%,$(BUILD)/faults/%,$(1))
CLIENTS := vfplugctl vfplug-hook vfplug-cni

.PHONY: faults checked tsan programs daemon-only

programs: $(PROGRAMS)
	@:

daemon-only: $(BUILD)/vfplugd
	@:

checked:
	@$(MAKE) $(call variant,$@) programs

tsan: $(addprefix $(BUILD)/tsan/,$(CLIENTS))
	@$(MAKE) $(call variant,$@) daemon-only

faults: $(call in_faults,$(PROGRAMS))
	@:

# The clients have no fault hooks, and start no threads that could race.
$(addprefix $(BUILD)/faults/,$(CLIENTS)): $(BUILD)/faults/%: $(BUILD)/%
	$(call say,COPY) cp -f $< $@

$(addprefix $(BUILD)/tsan/,$(CLIENTS)): $(BUILD)/tsan/%: $(BUILD)/%
	$(call say,COPY) cp -f $< $@

$(BUILD)/faults/vfplugd: $(call in_faults,$(call objects,$(MAIN_SOURCES)) $(MODULES))
	$(call say,LINK) $(LINK) -o $@ $^ $(library_libs)

$(call in_faults,$(MODULES)): $(call in_faults,$(call objects,$(MODULE_SOURCES))) $(PROTO_SOURCES:.c=.o)
	$(call say,AR) rm -f $@; $(AR) qcs $@ $^

# It is the release's object, unless its source or one of its headers looks at the macro.
$(BUILD)/faults/obj/%.o: $(BUILD)/obj/%.o
	@mkdir -p $(@D); if grep -q VFPLUG_FAULTS $$(grep -o '[^ ]*\.[ch]\b' $(<:.o=.d)); then \
		$(COMPILE) $(FAULT_FLAGS) -c -o $@ $*.c; else cp $< $@; fi
