# SPDX-License-Identifier: Apache-2.0
# make install and make uninstall, with DESTDIR and PREFIX; and the manual pages.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
PKGDATADIR ?= $(PREFIX)/share/vfplug
BASHCOMPDIR ?= $(PREFIX)/share/bash-completion/completions
ZSHCOMPDIR ?= $(PREFIX)/share/zsh/site-functions

# Whatever the prefix, systemd and udev read only under these two, and the daemon, podman and Docker
# read fixed paths.
SYSTEM_LIB := $(if $(filter /usr,$(PREFIX:/=)),/usr,/usr/local)/lib
UNITDIR ?= $(SYSTEM_LIB)/systemd/system
SYSUSERSDIR ?= $(SYSTEM_LIB)/sysusers.d
UDEVRULESDIR ?= $(SYSTEM_LIB)/udev/rules.d
SYSCONFDIR ?= /etc
OCIHOOKSDIR ?= /usr/share/containers/oci/hooks.d
CDIDIR ?= $(SYSCONFDIR)/cdi
CNIDIR ?= /opt/cni/bin

INSTALL ?= install
SCDOC ?= scdoc

# Each is SOURCE:DESTINATION. CRI-O reads OCIHOOKSDIR too, and does not start if it finds a
# precreate hook there.
DATA_FILES := \
	packaging/systemd/vfplug.service.in:$(UNITDIR)/vfplug.service \
	packaging/systemd/vfplug-metrics.socket:$(UNITDIR)/vfplug-metrics.socket \
	packaging/systemd/vfplug.sysusers:$(SYSUSERSDIR)/vfplug.conf \
	packaging/udev/70-vfplug.rules:$(UDEVRULESDIR)/70-vfplug.rules \
	packaging/completion/vfplugctl.bash:$(BASHCOMPDIR)/vfplugctl \
	packaging/completion/vfplugctl.zsh:$(ZSHCOMPDIR)/_vfplugctl \
	packaging/prometheus/scrape.yml:$(PKGDATADIR)/prometheus/scrape.yml \
	packaging/prometheus/alerts.yml:$(PKGDATADIR)/prometheus/alerts.yml \
	packaging/grafana/vfplug.json:$(PKGDATADIR)/grafana/vfplug.json \
	hooks/vfplug.json.in:$(OCIHOOKSDIR)/vfplug.json \
	hooks/vfplug-precreate.json.in:$(PKGDATADIR)/hooks.d/vfplug-precreate.json \
	hooks/containers.conf.in:$(PKGDATADIR)/containers.conf \
	hooks/vfplug-cdi.json.in:$(CDIDIR)/vfplug.json
# Any change to packaging/vfplug.yaml makes dpkg ask, at the upgrade, everyone who has edited theirs.
CONFIG_FILE := $(SYSCONFDIR)/vfplug/vfplug.yaml
MAN_PAGES := $(patsubst docs/man/%.scd,$(BUILD)/man/%,$(wildcard docs/man/*.scd))

# A runtime finds the CNI plugin by its type.
program_path = $(if $(filter %-cni,$(1)),$(CNIDIR)/vfplug,$(BINDIR)/$(notdir $(1)))
source_of = $(firstword $(subst :, ,$(1)))
destination_of = $(lastword $(subst :, ,$(1)))
man_path = $(MANDIR)/man$(subst .,,$(suffix $(1)))/$(notdir $(1))
have = $(shell command -v $(firstword $(1)))

define newline


endef

# install(1) unlinks the destination first, so a running program can be replaced.
install_file = $(if $(V),,@echo '  INSTALL $(DESTDIR)$(3)';) \
	$(if $(filter %.in,$(2)), \
		text=$$(sed $(foreach v,BINDIR OCIHOOKSDIR PKGDATADIR,-e 's|@$v@|$($v)|g') $(2)) && \
			printf '%s\n' "$$text" | \
			$(INSTALL) -D -m $(1) /dev/stdin, \
		$(INSTALL) -D -m $(1) $(2)) '$(DESTDIR)$(3)'$(newline)

# These are written into units and hooks, which a bad one would replace with ones that cannot work.
odd_characters = $(strip $(foreach c,: & | ' " \ %,$(findstring $c,$(1))))
check_places = $(foreach v,BINDIR OCIHOOKSDIR PKGDATADIR, \
	$(if $(or $(filter-out /%,$($v)),$(word 2,$($v)),$(call odd_characters,$($v))), \
		$(error $v is "$($v)"; expected an absolute path without spaces or any of :&|'"\%)))

.PHONY: install uninstall man

man: $(MAN_PAGES)

all: $(if $(call have,$(SCDOC)),man)

$(BUILD)/man/%: docs/man/%.scd include/vfplug.h
	$(call say,MAN) sed '1s/$$/ "vfplug $(VERSION)"/' $< | $(SCDOC) > $@

# A machine that lacks the build's tools installs what another machine built.
install: $(if $(and $(call have,$(CC)),$(call have,$(PKG_CONFIG))),all)
	$(check_places)
	@for program in $(PROGRAMS); do \
		test -x $$program || { echo "$$program is missing: run make first" >&2; exit 1; }; \
	done
	$(foreach f,$(PROGRAMS),$(call install_file,755,$f,$(call program_path,$f)))
	$(foreach f,$(DATA_FILES),$(call install_file,644,$(call source_of,$f),$(call destination_of,$f)))
	$(foreach f,$(shell ls $(MAN_PAGES) 2>/dev/null),$(call install_file,644,$f,$(call man_path,$f)))
	$(if $(shell ls -d '$(DESTDIR)$(CONFIG_FILE)' 2>/dev/null), \
		@echo '  KEEP    $(DESTDIR)$(CONFIG_FILE)', \
		$(call install_file,644,packaging/vfplug.yaml,$(CONFIG_FILE)))

INSTALLED := $(foreach f,$(PROGRAMS),$(call program_path,$f)) \
	$(foreach f,$(DATA_FILES),$(call destination_of,$f)) \
	$(foreach f,$(MAN_PAGES),$(call man_path,$f))

# The configuration stays.
uninstall:
	$(check_places)
	@rm -fv $(foreach f,$(INSTALLED),'$(DESTDIR)$f')
	@rmdir $(foreach d,/prometheus /grafana /hooks.d /,'$(DESTDIR)$(PKGDATADIR)$d') 2>/dev/null || :
