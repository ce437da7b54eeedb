# SPDX-License-Identifier: Apache-2.0
# make scale: the built-in IPAM on 200 simulated nodes, against a real API server.

.PHONY: scale

scale:
	$(call need,$(TEST_PACKAGES))
	@$(MAKE) $(parallel) $(BUILD)/tests/api/address_node
	@tests/kubernetes/programs-path >/dev/null
	@tests/system/sandbox env VFPLUG_BUILD=$(relative_build) VFPLUG_SCALE=1 \
		/usr/bin/python3 -B -m pytest -q -s tests/api/test_addresses_at_scale.py

c-tests: $(BUILD)/tests/api/address_node

$(BUILD)/tests/api/address_node: $(call objects,tests/api/address_node.c) $(MODULES)
	$(call say,LINK) $(LINK) -o $@ $^ $(library_libs)
