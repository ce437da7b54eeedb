/* SPDX-License-Identifier: Apache-2.0 */
#include "node_labels.h"

#include "api/api.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/loop.h"
#include "store/node_file.h"

#define RETRY_USEC (10 * USEC_PER_SEC)

struct node_labels {
	struct api *api;
	const char *state_dir;
	void (*changed)(void *userdata);
	void *userdata;
	struct api_listener *listener;
	struct watch *save_timer;
	bool unsaved;
	bool known;
	struct labels labels;
};

const struct labels *node_labels_get(const struct node_labels *node)
{
	return node && node->known ? &node->labels : NULL;
}

static void save(void *userdata)
{
	struct node_labels *node = userdata;
	struct error error;
	const int r = node_file_save(node->state_dir, api_node_name(node->api),
				     node_labels_get(node), &error);

	if (r < 0 && !node->unsaved)
		log_warning("a restart would forget the node's labels: %s", error.message);
	node->unsaved = r < 0;
	if (r < 0)
		watch_arm(node->save_timer, RETRY_USEC);
}

static void on_node(void *userdata)
{
	struct node_labels *node = userdata;
	const struct api_node *now = api_node(node->api);
	const bool known = now->state == API_NODE_PRESENT;

	/* While the client is off, nothing would tell of a change. */
	if (now->state == API_NODE_UNKNOWN && api_is_on(node->api))
		return;
	if (known == node->known && labels_equal(&node->labels, &now->labels))
		return;
	labels_clear(&node->labels);
	node->known = known && labels_copy(&node->labels, &now->labels) == 0;
	save(node);
	node->changed(node->userdata);
}

static void load(struct node_labels *node)
{
	struct error error;
	const int r =
		node_file_load(node->state_dir, api_node_name(node->api), &node->labels, &error);

	node->known = r == 0 && api_is_on(node->api);
	if (!node->known)
		labels_clear(&node->labels);
	if (r == 0 && !node->known)
		save(node);
	if (r < 0 && r != -ENOENT)
		log_warning("the node's labels are not known yet: %s", error.message);
}

int node_labels_new(struct loop *loop, struct api *api, const char *state_dir,
		    void (*changed)(void *userdata), void *userdata, struct node_labels **ret)
{
	CLEANUP(node_labels_free) struct node_labels *node = malloc(sizeof(*node));
	int r;

	if (!node)
		return -ENOMEM;
	*node = (struct node_labels){
		.api = api, .state_dir = state_dir, .changed = changed, .userdata = userdata
	};
	r = watch_new_timer(loop, save, node, &node->save_timer)
		    ?: api_listen(api, on_node, node, &node->listener);
	if (r < 0)
		return r;
	load(node);
	*ret = TAKE_PTR(node);
	return 0;
}

void node_labels_free(struct node_labels **node)
{
	if (!*node)
		return;
	api_listener_free(&(*node)->listener);
	watch_free(&(*node)->save_timer);
	labels_clear(&(*node)->labels);
	pointer_free(node);
}
