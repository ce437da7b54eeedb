# SPDX-License-Identifier: Apache-2.0
# The DaemonSet's hook and CNI plugin, and the tests on two nodes.

.PHONY: static-hook test-cluster

static-hook: $(BUILD)/static/vfplug-hook $(BUILD)/static/vfplug-cni

# The image copies them to the node, whose libc may be older than the image's, or another.
$(BUILD)/static/vfplug-hook: $(HOOK_OBJECTS)
$(BUILD)/static/vfplug-cni: $(CNI_OBJECTS)
$(BUILD)/static/vfplug-hook $(BUILD)/static/vfplug-cni:
	$(call say,LINK) $(LINK) -static-pie -o $@ $^

test-cluster:
	$(call need,python3)
	@$(MAKE) $(parallel) all
	@tests/cluster/run
