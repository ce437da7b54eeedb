/* SPDX-License-Identifier: Apache-2.0 */
#include "config/sections.h"

#include <limits.h>
#include <sys/un.h>

#include "base/text.h"

#define DEFAULT_CDI_DIR "/var/run/cdi"
#define DIR_MAX (sizeof((struct sockaddr_un){ 0 }.sun_path) - sizeof("/" DRA_REGISTRATION_SOCKET))

static const struct choice shapes[] = {
	{ "auto", DRA_SHAPE_AUTO, CHOICE_LISTED },
	{ "shared", DRA_SHAPE_SHARED, CHOICE_LISTED },
	{ "perVf", DRA_SHAPE_PER_VF, CHOICE_LISTED },
	{ 0 },
};

#define AT(member) .offset = offsetof(struct config, member)

const struct field config_dra_fields[] = {
	{ "dir", scalar_read_path, AT(dra_dir), .max = DIR_MAX },
	{ "shape", scalar_read_choice, AT(dra_shape), .choices = shapes },
	{ "cdiDir", scalar_read_path, AT(dra_cdi_dir), .max = PATH_MAX - NAME_MAX - 2 },
	{ "everyContainer", scalar_read_bool, AT(dra_every_container) },
	{ 0 },
};

const char *dra_shape_name(enum dra_shape shape)
{
	return shapes[shape].name;
}

int config_reset_dra(const struct value *value, struct config *config)
{
	value->draft->dra = value->node;
	config->dra_shape = DRA_SHAPE_AUTO;
	config->dra_every_container = true;
	return scalar_store(value, DEFAULT_CDI_DIR, &config->dra_cdi_dir);
}

static int settle_pool(const struct draft *draft, struct pool *pool, const struct node *map)
{
	const struct node_pair *written = node_find(map, "dra");
	const char *key = pool->require_request		    ? "requireRequest"
			  : pool->require_bandwidth_request ? "requireBandwidthRequest"
							    : NULL;

	if (!written)
		pool->dra = draft->config->dra_dir;
	else if (pool->dra && !draft->config->dra_dir && pool->selection == SELECTED)
		return place_refuse(
			written->key->place, draft->error,
			"dra has no driver to offer the pool; add sources: {dra: true}, or remove it");
	/* The files of all nodes may have pools of both kinds. */
	if (key && !written && draft->for_all_nodes)
		pool->dra = false;
	if (key && pool->dra)
		return place_refuse(
			node_find(map, key)->key->place, draft->error,
			"%s is for the device plugin, and with sources.dra a pod needs a claim anyway; remove it, or add dra: false",
			key);
	return 0;
}

int draft_settle_dra(const struct draft *draft)
{
	struct config *config = draft->config;
	int r = 0;

	if (config->dra_dir && (!config->api_credentials || !config->nri_socket))
		return place_refuse(draft->dra->place, draft->error, "sources.dra needs %s",
				    config->nri_socket
					    ? "the Kubernetes API; add api: true beside it"
					    : "NRI, which attaches the devices; remove nri: false");
	if (config->dra_dir && config->kubelet_dir && !node_find(draft->dra, "dir") &&
	    text_replace(&config->dra_dir, config->kubelet_dir) < 0)
		return error_no_memory(draft->error);
	for (size_t i = 0; r == 0 && i < draft->pool_count; i++)
		r = settle_pool(draft, &config->pools[i], draft->pools[i]);
	return r;
}
