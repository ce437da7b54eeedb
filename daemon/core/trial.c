/* SPDX-License-Identifier: Apache-2.0 */
#include "core/trial.h"

#include "attach/lease_op_state.h"
#include "base/json.h"
#include "base/text.h"

struct trial *trial_new(const char *pool, const char *device)
{
	CLEANUP(trial_drop) struct trial *trial = malloc(sizeof(*trial));

	if (!trial)
		return NULL;
	*trial = (struct trial){
		.holders = 1,
		.policy = { .name = TRIAL_POLICY, .hash = 1 },
		.interface = { .pool = strdup(pool), .count = 1, .numa = NUMA_IGNORE },
	};
	TEXT_COPY(trial->device, device);
	return trial->interface.pool ? TAKE_PTR(trial) : NULL;
}

struct trial *trial_hold(struct trial *trial)
{
	if (trial)
		trial->holders++;
	return trial;
}

void trial_drop(struct trial **trial)
{
	struct trial *old = TAKE_PTR(*trial);

	if (!old || --old->holders > 0)
		return;
	settings_clear(&old->interface.settings);
	json_free(&old->calls);
	free(old->interface.pool);
	free(old->rebind_cause);
	free(old);
}

void trial_note(struct trial *trial, struct lease_op *op)
{
	if (op->rebind_cause)
		text_replace(&trial->rebind_cause, op->rebind_cause);
	if (op->calls)
		json_add(trial->calls, NULL, TAKE_PTR(op->calls));
}
