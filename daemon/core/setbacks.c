/* SPDX-License-Identifier: Apache-2.0 */
#include "core/setbacks.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define RETRY_MIN_USEC USEC_PER_SEC
#define RETRY_MAX_USEC (60 * USEC_PER_SEC)

struct setback *setbacks_find(const struct setbacks *setbacks, const char *policy)
{
	for (size_t i = 0; i < setbacks->count; i++)
		if (text_equal(setbacks->items[i].policy, policy))
			return &setbacks->items[i];
	return NULL;
}

void setbacks_note(struct setbacks *setbacks, const char *title, const char *policy,
		   const char *reason, bool lacks_devices)
{
	CLEANUP(pointer_free) char *name = strdup(policy);
	CLEANUP(pointer_free) char *text = strdup(reason);
	struct setback *setback = setbacks_find(setbacks, policy);

	/* One that waits would say so again whenever a device changes hands. */
	if (!setback ||
	    (!text_equal(setback->reason, reason) && !(lacks_devices && setback->lacks_devices)))
		log_about(LOG_WARNING, title, NULL, "%s", reason);
	if (!name || !text ||
	    (!setback && !(setback = ARRAY_ADD(setbacks->items, setbacks->count))))
		return;
	free(setback->policy);
	free(setback->reason);
	setback->policy = TAKE_PTR(name);
	setback->reason = TAKE_PTR(text);
	setback->lacks_devices = lacks_devices;
	setback->backoff_usec = MIN(MAX(2 * setback->backoff_usec, RETRY_MIN_USEC), RETRY_MAX_USEC);
	setback->due_usec = clock_now_usec() + setback->backoff_usec;
}

void setbacks_retry(struct setbacks *setbacks, bool only_for_lack)
{
	for (size_t i = 0; i < setbacks->count; i++)
		if (!only_for_lack || setbacks->items[i].lacks_devices)
			setbacks->items[i].due_usec = 0;
}

void setbacks_remove(struct setbacks *setbacks, const char *policy)
{
	struct setback *setback = setbacks_find(setbacks, policy);

	if (!setback)
		return;
	free(setback->policy);
	free(setback->reason);
	ARRAY_REMOVE(setbacks->items, setbacks->count, (size_t)(setback - setbacks->items));
}

void setbacks_clear(struct setbacks *setbacks)
{
	while (setbacks->count > 0)
		setbacks_remove(setbacks, setbacks->items[0].policy);
	pointer_free(&setbacks->items);
}
