/* SPDX-License-Identifier: Apache-2.0 */
#include "listing.h"

#include <errno.h>

#include "cause.h"

static bool is_object_of_strings(struct slice object)
{
	struct slice key, value = { 0 };

	while (slice_next(object, &key, &value))
		if (!slice_is_string(value))
			return false;
	return slice_is_object(object);
}

int listing_set(struct listing *listing, struct slice labels, struct slice name,
		struct cause *cause)
{
	listing_clear(listing);
	if (!labels.start || slice_is(labels, "null"))
		bytes_add_text(&listing->labels, "{}");
	else if (is_object_of_strings(labels))
		slice_append(labels, &listing->labels);
	else
		return cause_set(cause, -EBADMSG, "its labels are not an object of strings");
	if (listing->labels.failed)
		return cause_set(cause, -ENOMEM, "out of memory");
	if (!slice_copy(name, listing->name, sizeof(listing->name)))
		listing->name[0] = '\0';
	return 0;
}

struct slice listing_labels(const struct listing *listing)
{
	return (struct slice){ listing->labels.data, listing->labels.length };
}

void listing_clear(struct listing *listing)
{
	bytes_clear(&listing->labels);
	listing->name[0] = '\0';
}
