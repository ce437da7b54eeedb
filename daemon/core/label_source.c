/* SPDX-License-Identifier: Apache-2.0 */
#include "core/label_source.h"

#include "base/text.h"
#include "core/workload.h"

void core_set_label_source(struct core *core, const struct label_source *source)
{
	core->label_source = source;
}

void core_namespace_changed(struct core *core, const char *name)
{
	for (size_t i = 0; i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];

		if (name && !text_equal(workload->owner.namespace, name))
			continue;
		workload->retry_wanted |= workload->reason != NULL;
		setbacks_retry(&workload->setbacks, false);
		core_schedule(core);
	}
}
