# SPDX-License-Identifier: Apache-2.0
# Builds under $(BUILD). mk/ has the other targets: install, tests and demos, linters.

MAKEFLAGS += --no-builtin-rules

BUILD ?= build
CFLAGS ?= -O2 -g -fstack-protector-strong -D_FORTIFY_SOURCE=2
LDFLAGS ?= -Wl,-z,relro,-z,now
PKG_CONFIG ?= pkg-config
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
PROTOC_C ?= protoc-c

LIBRARIES := libsystemd libudev libnl-3.0 libbpf libibverbs yaml-0.1 json-c libmicrohttpd zlib \
	libprotobuf-c libnghttp2
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wmissing-prototypes -Wstrict-prototypes \
	$(if $(WERROR),-Werror)
GENERATED := $(BUILD)/generated

# Each asks pkg-config once, and only if something is built.
library_cflags = $(eval library_cflags := \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES))))$(library_cflags)
library_libs = $(eval library_libs := $(shell $(PKG_CONFIG) --libs $(LIBRARIES)))$(library_libs)
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -Idaemon -Iinclude -I$(GENERATED) $(library_cflags)
COMPILE = $(CC) $(SOURCE_FLAGS) $(WARNINGS) -pthread -MMD -MP $(CPPFLAGS) $(CFLAGS) $(VARIANT_FLAGS)
LINK = $(CC) -pthread $(CFLAGS) $(VARIANT_FLAGS) $(LDFLAGS) -Wl,--as-needed
BPF_FLAGS = -target bpf -O2 -g -Wall -Wextra $(if $(WERROR),-Werror) -Iinclude \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu

say = $(if $(V),,@printf '  %-6s %s\n' '$(1)' '$@';) mkdir -p $(@D);
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

MAIN_SOURCES := $(wildcard daemon/*.c)
CTL_SOURCES := $(wildcard daemon/ctl/*.c daemon/ctl/*/*.c)
HOOK_SOURCES := $(wildcard hooks/*.c)
CNI_SOURCES := $(wildcard hooks/cni/*.c)
# Only modules that need nothing but libc.
CLIENT_BASE := $(addprefix daemon/base/,buffer.c error.c text.c)
HOOK_OBJECTS := $(call objects,$(HOOK_SOURCES) $(CLIENT_BASE))
CNI_OBJECTS := $(call objects,$(CNI_SOURCES) \
	$(addprefix hooks/,container_info.c exchange.c json_span.c) $(CLIENT_BASE))
MODULE_SOURCES := $(filter-out $(CTL_SOURCES),$(wildcard daemon/*/*.c daemon/*/*/*.c))
PROTOS := $(wildcard daemon/*/*.proto daemon/*/*/*.proto)
PROTO_SOURCES := $(patsubst %.proto,$(GENERATED)/%.pb-c.c,$(notdir $(PROTOS)))
SKELETONS := $(patsubst bpf/%.bpf.c,$(GENERATED)/%.skel.h,$(wildcard bpf/*.bpf.c))
MODULES := $(BUILD)/modules.a
PROGRAMS := $(BUILD)/vfplugd $(BUILD)/vfplugctl $(BUILD)/vfplug-hook $(BUILD)/vfplug-cni

vpath %.proto $(sort $(dir $(PROTOS)))

.PHONY: all clean generated
.DELETE_ON_ERROR:
.SECONDARY:

all: $(PROGRAMS)

generated: $(SKELETONS) $(PROTO_SOURCES)

$(BUILD)/vfplugd: $(call objects,$(MAIN_SOURCES)) $(MODULES)
	$(call say,LINK) $(LINK) -o $@ $^ $(library_libs)

$(BUILD)/vfplugctl: $(call objects,$(CTL_SOURCES)) $(MODULES)
	$(call say,LINK) $(LINK) -o $@ $^ $(library_libs)

$(BUILD)/vfplug-hook: $(HOOK_OBJECTS)
	$(call say,LINK) $(LINK) -o $@ $^

$(BUILD)/vfplug-cni: $(CNI_OBJECTS)
	$(call say,LINK) $(LINK) -o $@ $^

$(MODULES): $(call objects,$(MODULE_SOURCES)) $(PROTO_SOURCES:.c=.o)
	$(call say,AR) rm -f $@; $(AR) qcs $@ $^

# The generated headers come first. From then on, the .d files say who includes them.
$(BUILD)/obj/%.o: %.c | $(SKELETONS) $(PROTO_SOURCES)
	$(call say,CC) $(COMPILE) -c -o $@ $<

$(GENERATED)/%.pb-c.o: $(GENERATED)/%.pb-c.c | $(PROTO_SOURCES)
	$(call say,CC) $(COMPILE) -c -o $@ $<

$(GENERATED)/%.pb-c.c $(GENERATED)/%.pb-c.h: %.proto
	$(call say,PROTO) $(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<

$(GENERATED)/%.bpf.o: bpf/%.bpf.c
	$(call say,BPF) $(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

# Linking first drops the DWARF, which the kernel does not need.
$(GENERATED)/%.skel.h: $(GENERATED)/%.bpf.o
	$(call say,SKEL) $(BPFTOOL) gen object $(<:.o=.linked.o) $< && \
		$(BPFTOOL) gen skeleton $(<:.o=.linked.o) name $*_bpf > $@

clean:
	rm -rf $(BUILD)

include $(wildcard mk/*.mk)
# A machine without a compiler only installs.
ifneq ($(call have,$(CC)),)
-include $(shell find $(BUILD)/obj $(GENERATED) -name '*.d' 2>/dev/null)
endif
