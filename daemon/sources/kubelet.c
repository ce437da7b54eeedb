/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/kubelet.h"

#include <errno.h>

#include "base/cleanup.h"

struct kubelet {
	struct core *core;
};

int kubelet_new(struct loop *loop, struct core *core, const char *directory, struct kubelet **ret)
{
	struct kubelet *kubelet = calloc(1, sizeof(*kubelet));

	(void)loop, (void)directory;
	if (!kubelet)
		return -ENOMEM;
	kubelet->core = core;
	*ret = kubelet;
	return 0;
}

void kubelet_free(struct kubelet **kubelet)
{
	pointer_free(kubelet);
}
