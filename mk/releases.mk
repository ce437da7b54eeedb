# SPDX-License-Identifier: Apache-2.0
# make releases: the programs of each commit in tests/releases, in $(BUILD)/releases/COMMIT.
# make release-debs: their Debian packages, as COMMIT.deb.

# A shallow clone or a tarball lacks the commits, and the test of an upgrade is then skipped.
known_releases = $(shell grep -s '^[0-9a-f]' tests/releases | \
	git cat-file --batch-check 2>/dev/null | awk '$$2 == "commit" { print $$1 }')

.PHONY: releases release-debs

releases: $(addprefix $(BUILD)/releases/,$(known_releases))
	@:

release-debs: $(patsubst %,$(BUILD)/releases/%.deb,$(known_releases))
	@:

$(BUILD)/releases/%.deb:
	$(call say,OLD) rm -rf $@.source && git archive --prefix=$(@F).source/ $* | tar -x -C $(@D)
	@DEB_BUILD_OPTIONS=noopt $(MAKE) -C $@.source --no-print-directory BUILD=build WERROR= deb >/dev/null
	@mv $@.source/build/vfplug_*.deb $@ && rm -rf $@.source

# The folder appears only when it is complete. A newer compiler may warn about an old release.
$(BUILD)/releases/%:
	$(call say,OLD) rm -rf $@.source && git archive --prefix=$(@F).source/ $* | tar -x -C $(@D)
	@$(MAKE) -C $@.source --no-print-directory BUILD=build CFLAGS=-O0 WERROR= programs >/dev/null
	@mkdir $@.source/programs && mv $@.source/build/vfplug* $@.source/programs
	@mv $@.source/programs $@ && rm -rf $@.source
