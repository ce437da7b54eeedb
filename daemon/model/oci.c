/* SPDX-License-Identifier: Apache-2.0 */
#include "model/oci.h"

#include "base/error.h"
#include "base/text.h"

void container_edits_clear(struct container_edits *edits)
{
	labels_clear(&edits->environment);
	pointer_free(&edits->directory);
	pointer_free(&edits->nodes);
	edits->node_count = 0;
}

/* There a runtime cannot make nodes, and binds the host's. udev opens RDMA's to everyone. */
int oci_check_user_namespace(const struct container_edits *edits, struct error *error)
{
	for (size_t i = 0; i < edits->node_count; i++)
		if (text_after(edits->nodes[i].path, "/dev/vfio/"))
			return error_set(
				error, -EOPNOTSUPP,
				"a container in a user namespace cannot open a vfio group, which belongs to the host's root");
	return 0;
}

bool oci_sets_variable(const char *entry, const char *name)
{
	const char *rest = entry ? text_after(entry, name) : NULL;

	/* UCX refuses to start with both an index and the filter that is in that directory. */
	if (text_equal(name, OCI_UCX_DIRECTORY) && oci_sets_variable(entry, "UCX_IB_GID_INDEX"))
		return true;
	return rest && (rest[0] == '=' || rest[0] == '\0');
}

bool oci_takes_mount_point(const char *destination)
{
	const char *rest = destination ? text_after(destination, OCI_MOUNT_POINT) : NULL;

	return rest && (rest[0] == '/' || rest[0] == '\0');
}
