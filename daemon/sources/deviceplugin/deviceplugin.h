/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/source.h"

extern const struct source_type deviceplugin_source;

/* The device plugin, and the client of the pod-resources API. It registers whenever the kubelet's
 * socket is there, and follows the pools of the core's config. */
struct kubelet;

struct kubelet_options {
	const char *directory; /* sources.kubelet.dir; it is copied */
	/* Called again and again while the kubelet listens where no socket can be made. It must not
	 * free the source. */
	void (*read_only)(void *userdata);
	void *userdata;
};

int kubelet_new(struct loop *loop, struct core *core, const struct kubelet_options *options,
		struct kubelet **ret);
void kubelet_free(struct kubelet **pointer);
