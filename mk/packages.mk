# SPDX-License-Identifier: Apache-2.0
# The packages that each job needs, by the names that they have in both Debian 12 and 13. The lab
# installs its own.

BUILD_PACKAGES := gcc libc6-dev clang bpftool pkgconf protobuf-c-compiler scdoc libsystemd-dev \
	libudev-dev libnl-3-dev libbpf-dev libyaml-dev libjson-c-dev libmicrohttpd-dev \
	libprotobuf-c-dev libibverbs-dev libnghttp2-dev zlib1g-dev libcurl4-gnutls-dev
DEMO_PACKAGES := iproute2 mount runc busybox-static containernetworking-plugins curl
# gcc depends on its own sanitizer runtimes. clang does not.
TEST_PACKAGES := $(DEMO_PACKAGES) libcmocka-dev python3 python3-pytest ethtool procps \
	iputils-ping dnsmasq-base iptables zsh openssl python3-yaml python3-h2 git
FUZZ_PACKAGES := libclang-rt-dev
LINT_PACKAGES := clang-format clang-tidy shellcheck flake8 mypy libcmocka-dev python3-pytest

# Without apt, the build itself says what it lacks.
need = @if command -v apt-get >/dev/null; then scripts/need-packages $(BUILD_PACKAGES) $(1); fi

# The options of a make that uses every core, unless the caller has chosen a number.
parallel = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# These install packages and then start a parallel make. Side by side with another goal, that goal
# would compile too early, or write the same files.
ifneq ($(filter deps check check-quick test test-all test-lab test-kubernetes soak bench deb rpm \
	test-cluster test-packages fuzz demo lab-demo lint,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

.PHONY: deps

deps:
	@scripts/need-packages $(BUILD_PACKAGES)

# Everything that is compiled waits for these.
$(SKELETONS:.skel.h=.bpf.o) $(PROTO_SOURCES): | $(GENERATED)/tools-found

$(GENERATED)/tools-found:
	@missing=; \
	for tool in $(foreach t,CC CLANG BPFTOOL PROTOC_C PKG_CONFIG,$(firstword $($t))); do \
		command -v $$tool >/dev/null || missing="$$missing $${tool##*/}"; \
	done; \
	for library in $(LIBRARIES); do \
		$(PKG_CONFIG) --exists $$library 2>/dev/null || missing="$$missing $$library"; \
	done; \
	if [ -n "$$missing" ]; then \
		echo "The build needs these programs and development libraries:$$missing" >&2; \
		echo "On Debian 12 or 13, 'make deps' installs them." >&2; \
		exit 1; \
	fi; \
	mkdir -p $(@D) && touch $@
