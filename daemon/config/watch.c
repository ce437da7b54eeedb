/* SPDX-License-Identifier: Apache-2.0 */
#include "config/watch.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "config/input.h"

/* Not inotify, which would need a watch on each link of each path: the kubelet updates a volume by
 * replacing the link ..data, through which the files' own links lead. */
#define LOOK_USEC USEC_PER_SEC

struct config_watch {
	const char *path;
	struct watch *timer;
	/* Descriptions of the files. */
	struct buffer accepted;
	struct buffer last_seen;
	void (*changed)(void *userdata);
	void *userdata;
};

static bool is_same(const struct buffer *a, const struct buffer *b)
{
	return text_equal(buffer_text(a), buffer_text(b));
}

/* Two looks must agree, since a file may be half written, or only some of several replaced. */
static void look(void *userdata)
{
	struct config_watch *watch = userdata;
	CLEANUP(buffer_clear) struct buffer before = watch->last_seen;

	watch->last_seen = (struct buffer){ 0 };
	input_describe(watch->path, &watch->last_seen);
	watch_arm(watch->timer, LOOK_USEC);
	if (!watch->last_seen.failed && is_same(&watch->last_seen, &before) &&
	    !is_same(&watch->last_seen, &watch->accepted))
		watch->changed(watch->userdata);
}

int config_watch_new(struct loop *loop, const char *path, void (*changed)(void *userdata),
		     void *userdata, struct config_watch **ret)
{
	CLEANUP(config_watch_free) struct config_watch *watch = malloc(sizeof(*watch));
	int r;

	if (!watch)
		return -ENOMEM;
	*watch = (struct config_watch){ .path = path, .changed = changed, .userdata = userdata };
	r = watch_new_timer(loop, look, watch, &watch->timer);
	if (r < 0)
		return r;
	watch_arm(watch->timer, LOOK_USEC);
	*ret = TAKE_PTR(watch);
	return 0;
}

void config_watch_accept(struct config_watch *watch)
{
	if (watch)
		input_describe(watch->path, &watch->accepted);
}

void config_watch_free(struct config_watch **pointer)
{
	struct config_watch *watch = TAKE_PTR(*pointer);

	if (!watch)
		return;
	watch_free(&watch->timer);
	buffer_clear(&watch->accepted);
	buffer_clear(&watch->last_seen);
	free(watch);
}
