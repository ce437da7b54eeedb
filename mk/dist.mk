# SPDX-License-Identifier: Apache-2.0
# make deb and make rpm. Each builds a copy of the sources, and leaves its package in $(BUILD).

VERSION := $(shell sed -n 's/^.define VFPLUG_VERSION "\(.*\)"/\1/p' include/vfplug.h)
RELEASE_NAME := vfplug-$(VERSION)
RELEASE_FILES := CHANGELOG.md CONTRIBUTING.md LICENSE LICENSES Makefile README.md bpf daemon docs \
	hooks include mk packaging
TARBALL := $(BUILD)/$(RELEASE_NAME).tar.gz
# Without DEBEMAIL the maintainer is the user at this machine, who need not take mail.
LOCAL_ADDRESS_TAGS := --suppress-tags bogus-mail-host,bogus-mail-host-in-debian-changelog,root-in-contact

.PHONY: deb rpm tarball test-packages

test-packages: deb rpm
	$(call need,$(DEMO_PACKAGES) git)
	@$(MAKE) --no-print-directory release-debs
	tests/packages/from-a-clone
	tests/lab/run python3 -B -m pytest tests/packages

tarball:
	@mkdir -p $(BUILD)
	@tar --transform 's|^|$(RELEASE_NAME)/|' --owner=0 --group=0 -czf $(TARBALL) $(RELEASE_FILES)

deb: tarball
	$(call need,build-essential debhelper lintian)
	@rm -rf $(BUILD)/deb $(BUILD)/vfplug_*.deb && mkdir $(BUILD)/deb && tar -xf $(TARBALL) -C $(BUILD)/deb
	@cd $(BUILD)/deb/$(RELEASE_NAME) && packaging/debian/prepare $(VERSION) && \
		env -u MAKEFLAGS -u MAKELEVEL -u BUILD dpkg-buildpackage --build=binary --no-sign >../log 2>&1 || \
		{ tail -n 40 ../log; exit 1; }
	@lintian --allow-root --fail-on error,warning $(if $(DEBEMAIL),,$(LOCAL_ADDRESS_TAGS)) \
		$(BUILD)/deb/*.changes
	@cp $(BUILD)/deb/vfplug_*.deb $(BUILD) && ls $(BUILD)/vfplug_*.deb

# On Debian, rpm knows nothing of the packages that are installed.
rpm: tarball
	$(call need,rpm)
	@rm -rf $(BUILD)/rpm $(BUILD)/vfplug-*.rpm
	@env -u MAKEFLAGS -u MAKELEVEL -u BUILD rpmbuild -bb $(if $(call have,apt-get),--nodeps) \
		--define '_topdir $(abspath $(BUILD))/rpm' --define '_sourcedir $(abspath $(BUILD))' \
		--define '_dbpath $(abspath $(BUILD))/rpm/database' \
		packaging/rpm/vfplug.spec >$(BUILD)/rpm.log 2>&1 || { tail -n 40 $(BUILD)/rpm.log; exit 1; }
	@cp $(BUILD)/rpm/RPMS/*/$(RELEASE_NAME)-*.rpm $(BUILD) && ls $(BUILD)/vfplug-*.rpm
