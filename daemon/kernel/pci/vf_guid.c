/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/pci/vf_guid.h"

#include <linux/if_link.h>

#include "base/error.h"
#include "kernel/pci/vf.h"

int vf_guids_read(const struct vf *vf, struct vf_guids *ret, struct error *error)
{
	struct vf_state state;
	const int r = vf_read(vf, &state, error);

	if (r < 0)
		return r;
	*ret = state.guids;
	return 0;
}

static int write_guid(const struct vf *vf, int type, uint64_t guid, struct error *error)
{
	const int r = vf_send(vf, vf_request_guid(vf, type, guid), error);

	if (r < 0)
		return error_prefix(error, r, "driver %s refused guid=%s for the %s",
				    vf_driver_name(vf), guid_text(guid).text,
				    type == IFLA_VF_IB_NODE_GUID ? "node" : "port");
	return 0;
}

int vf_guids_write(const struct vf *vf, const struct vf_guids *guids, struct error *error)
{
	struct vf_guids now;
	int r = write_guid(vf, IFLA_VF_IB_NODE_GUID, guids->node, error);

	if (r >= 0)
		r = write_guid(vf, IFLA_VF_IB_PORT_GUID, guids->port, error);
	if (r >= 0)
		r = vf_guids_read(vf, &now, error);
	if (r < 0)
		return r;
	/* What the driver does not report has to be taken on its word. */
	if (!now.present || (now.node == guids->node && now.port == guids->port))
		return 0;
	return error_set(
		error, -EIO,
		"driver %s accepted guid=%s but reports %s for the node and %s for the port",
		vf_driver_name(vf), guid_text(guids->port).text, guid_text(now.node).text,
		guid_text(now.port).text);
}
