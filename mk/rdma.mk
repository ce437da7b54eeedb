# SPDX-License-Identifier: Apache-2.0
# The program that provokes RDMA faults in the lab. harness/verbs_user.py runs it.

$(BUILD)/tests/lab/verbs_user: $(call objects,tests/lab/verbs_user.c) $(MODULES)
	$(call say,LINK) $(LINK) -o $@ $^ $(library_libs)

$(BUILD)/faults/tests/lab/verbs_user: $(BUILD)/tests/lab/verbs_user
	$(call say,COPY) cp -f $< $@

faults: $(BUILD)/faults/tests/lab/verbs_user
