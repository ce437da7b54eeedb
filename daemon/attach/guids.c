/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/guids.h"

#include <sys/random.h>

#include "base/error.h"
#include "kernel/link/ipoib.h"
#include "kernel/pci/vf_guid.h"
#include "kernel/scan/scan.h"

#define GUID_FIRST_BYTE (UINT64_C(0xff) << 56)
#define GUID_LOCAL (UINT64_C(0x02) << 56)

int guids_read(const struct vf *vf, const struct device_info *info, struct vf_guids *ret,
	       struct error *error)
{
	struct device_info own = *info;
	struct vf_guids guids;
	int r = vf_guids_read(vf, &guids, error);

	if (r == 0 && !guids.node)
		r = scan_add_rdma(&own, 1, error);
	if (r < 0)
		return r;
	guids.node = guids.node ?: own.rdma.node_guid;
	guids.port = guids.port ?: ipoib_port_guid(&own.hardware.mac);
	*ret = guids;
	return 0;
}

static int write_with_random(const struct vf *vf, struct vf_guids guids, struct error *error)
{
	uint64_t random;

	if (getrandom(&random, sizeof(random), 0) < 0)
		return error_errno(error, -errno, "cannot make a GUID");
	random = (random & ~GUID_FIRST_BYTE) | GUID_LOCAL;
	return vf_guids_write(
		vf, &(struct vf_guids){ true, guids.node ?: random, guids.port ?: random }, error);
}

int guids_complete(const struct vf *vf, const struct device_info *info, struct error *error)
{
	struct vf_guids guids;
	const int r = guids_read(vf, info, &guids, error);

	return r < 0 ? r : write_with_random(vf, guids, error);
}

int guids_forget(const struct vf *vf, struct error *error)
{
	struct vf_guids guids;
	const int r = vf_guids_read(vf, &guids, error);

	if (r < 0 || !guids.present || (!guids.node && !guids.port))
		return r;
	return write_with_random(vf, (struct vf_guids){ 0 }, error);
}
