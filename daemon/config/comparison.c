/* SPDX-License-Identifier: Apache-2.0 */
#include "config/comparison.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "config/config.h"
#include "config/input.h"

bool config_files_changed(const struct config *config)
{
	return config->compared.changed;
}

/* Returns whether that is news. */
static bool describe_files(const struct config *config, struct buffer *now)
{
	input_describe(config->files.items[0], now);
	return !now->failed &&
	       !text_equal(buffer_text(now), buffer_text(&config->compared.description));
}

bool config_needs_comparing(const struct config *config)
{
	CLEANUP(buffer_clear) struct buffer now = { 0 };

	return describe_files(config, &now);
}

void config_compare_files(const struct config *config, struct config_comparison *ret)
{
	CLEANUP(buffer_clear) struct buffer now = { 0 };
	CLEANUP(config_free) struct config *other = NULL;
	struct error error;
	int r;

	if (!describe_files(config, &now))
		return;
	r = config_load_again(config, &other, &error);
	/* These say nothing about the files. */
	if (r != -ENOMEM && r != -EMFILE && r != -ENFILE)
		*ret = (struct config_comparison){ TAKE_STRUCT(now),
						   !other || other->hash != config->hash };
}

void config_note_comparison(struct config *config, struct config_comparison *comparison)
{
	if (comparison->description.length == 0)
		return;
	buffer_clear(&config->compared.description);
	config->compared = TAKE_STRUCT(*comparison);
}
