/* SPDX-License-Identifier: Apache-2.0 */
#include "kube/sockets.h"

#include <limits.h>

#include "base/file.h"
#include "base/listen.h"
#include "base/text.h"

static bool listens(const char *directory, const char *socket)
{
	char path[PATH_MAX];

	return TEXT_FORMAT(path, "%s/%s", directory, socket) && !listen_unix_is_dead(path);
}

const char *kubelet_find_registration(const char *directory)
{
	if (listens(directory, KUBELET_REGISTRATION_SOCKET))
		return directory;
	/* A directory that is no kubelet's must not lead to another kubelet. */
	if (!file_exists("%s/pod-resources", directory))
		return NULL;
	return listens(DEFAULT_KUBELET_DIR, KUBELET_REGISTRATION_SOCKET) ? DEFAULT_KUBELET_DIR
									 : NULL;
}

const char *kubelet_find_pod_resources(const char *directory)
{
	static const char *const usual[] = { "/var/lib/k0s/kubelet",
					     "/var/snap/microk8s/common/var/lib/kubelet" };

	if (listens(directory, KUBELET_POD_RESOURCES_SOCKET))
		return directory;
	for (size_t i = 0; text_equal(directory, DEFAULT_KUBELET_DIR) && i < ARRAY_SIZE(usual); i++)
		if (listens(usual[i], KUBELET_POD_RESOURCES_SOCKET))
			return usual[i];
	return NULL;
}
