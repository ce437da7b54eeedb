/* SPDX-License-Identifier: Apache-2.0 */
#include "core/address_state.h"

#include "base/error.h"
#include "base/text.h"
#include "core/attachment.h"

struct address_space *address_spaces_find(const struct address_spaces *own, const char *name)
{
	for (size_t i = 0; own && i < own->count; i++)
		if (text_equal(space_name(own->items[i].space), name))
			return &own->items[i];
	return NULL;
}

struct space *address_space_find(const struct core *core, const char *name)
{
	const struct address_space *found = address_spaces_find(core->address_spaces, name);

	return found ? found->space : NULL;
}

void address_wait_free(struct address_wait **pointer)
{
	CLEANUP(pointer_free) struct address_wait *wait = TAKE_PTR(*pointer);

	if (!wait)
		return;
	LIST_REMOVE(wait, link);
	builtin_clear(&wait->builtin);
}

bool address_is_contested(const struct attachment *attachment, struct error *reason)
{
	const struct lease *lease = attachment->lease;
	const struct space *space =
		address_space_find(attachment->core, lease->settings.address_space);

	for (size_t i = 0; space && i < lease->assigned.address_count; i++) {
		const struct ip *ip = &lease->assigned.addresses[i].prefix.ip;
		const char *rival = space_rival(space, ip);

		if (rival)
			return error_set(
				reason, true,
				"the node %s has claimed the address %s of %s too; restart it",
				rival, ip_text(ip).text, lease->settings.name);
	}
	return false;
}
