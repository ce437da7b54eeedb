/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/format.h"

#include "base/error.h"
#include "base/strv.h"
#include "base/text.h"

#define LISTING_ITEMS_MAX 8

void trace_add(struct strv *trace, const char *format, ...)
{
	char line[ERROR_MAX];

	if (!trace)
		return;
	TEXT_FORMAT_ARGUMENTS(line, format);
	strv_add(trace, line);
}

void listing_add(struct listing *listing, const char *format, ...)
{
	const size_t used = strlen(listing->text);
	char item[LISTING_SIZE];

	if (listing->count++ > listing->shown || listing->shown == LISTING_ITEMS_MAX)
		return;
	TEXT_FORMAT_ARGUMENTS(item, format);
	if (text_format(listing->text + used, LISTING_SIZE - used, "%s%s", used ? ", " : "", item))
		listing->shown++;
	else
		listing->text[used] = '\0';
}

struct listing_text listing_text(const struct listing *listing)
{
	struct listing_text result;

	if (listing->count > listing->shown)
		TEXT_FORMAT(result.text, "%s and %zu more", listing->text,
			    listing->count - listing->shown);
	else
		TEXT_COPY(result.text, listing->text);
	return result;
}
