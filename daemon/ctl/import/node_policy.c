/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/node_policy.h"

#include "base/text.h"
#include "config/node.h"
#include "ctl/import/import.h"
#include "ctl/import/infer.h"
#include "ctl/import/nodes.h"
#include "ctl/import/pool.h"

/* What the operator's webhook fills in. */
#define DEFAULT_PRIORITY 99

static void read_nic_selector(struct import *import, struct import_pool *pool,
			      const struct source_value *spec)
{
	const struct source_value nic = source_take(spec, "nicSelector");
	/* The operator's own manual has this spelling. */
	const bool misspelt =
		!source_take(&nic, "pfNames").node && source_take(&nic, "pfName").node;
	const struct source_value names = source_take(&nic, misspelt ? "pfName" : "pfNames");
	const struct source_value roots = source_take(&nic, "rootDevices");
	const char *vendor = source_take_text(&nic, "vendor");
	const char *id = source_take_text(&nic, "deviceID");
	/* In a VM, the operator takes each NIC for a PF whose one VF is itself. */
	const bool in_vm =
		(id && import_is_vf_id(id)) || (vendor && import_is_virtual_vendor(vendor));

	if (misspelt)
		source_note(
			&names,
			"this is read as pfNames; an operator that ignored it took every PF that matches the rest");
	pool->mode = in_vm ? MODE_WHOLE : MODE_VFS;
	if (in_vm)
		source_note(&nic, "only a VM has such a NIC without its PF, so %s takes whole NICs",
			    QUOTED(pool->name));
	if (vendor)
		import_pool_select_text(import, pool, SELECT_VENDORS, vendor);
	if (id)
		import_pool_select_text(import, pool, in_vm ? SELECT_DEVICES : SELECT_PF_DEVICES,
					id);
	import_pool_select(import, pool, in_vm ? SELECT_IF_NAMES : SELECT_PF_NAMES, &names);
	import_pool_select(import, pool, in_vm ? SELECT_PCI_ADDRESSES : SELECT_ROOT_DEVICES,
			   &roots);
	import_pool_refuse_rest(import, pool, &nic);
	if (!pool->left_out && !vendor && !id && !import_pool_names_pfs(pool))
		import_pool_leave_out(import, pool, nic.origin, "its nicSelector selects nothing");
}

static void read_num_vfs(struct import *import, struct import_pool *pool,
			 const struct source_value *spec)
{
	const struct source_value num_vfs = source_take(spec, "numVfs");
	const int64_t count = source_number(&num_vfs);

	pool->external = source_take_bool(spec, "externallyManaged");
	if (pool->mode == MODE_WHOLE)
		source_drop(&num_vfs, "a VM makes no VFs");
	else if (count <= 0)
		import_pool_leave_out(
			import, pool, num_vfs.origin,
			"it has no VFs; whole NICs go in a pool with mode: hostDevice");
	else if (pool->external)
		source_drop(&num_vfs,
			    "with externallyManaged, the pool takes all VFs that exist and match");
	else
		pool->num_vfs = count;
}

static void read_card_settings(struct import *import, struct import_pool *pool,
			       const struct source_value *spec)
{
	const struct source_value mode = source_take(spec, "eSwitchMode");
	const struct source_value vdpa = source_take(spec, "vdpaType");
	const struct source_value link = source_take(spec, "linkType");
	const struct source_value mtu = source_take(spec, "mtu");
	const char *mode_name = source_text(&mode);

	if (mode_name && !text_equal(mode_name, "legacy"))
		import_pool_leave_out(import, pool, mode.origin, "vfplug has no switchdev");
	if (source_text(&vdpa))
		import_pool_leave_out(import, pool, vdpa.origin, "vfplug has no vDPA");
	if (source_text(&link)) {
		/* As with the operator: a VF on vfio-pci shows no link type. */
		if (!pool->vfio)
			import_pool_select(import, pool, SELECT_LINK_TYPES, &link);
		/* The webhook turns this on, whatever the policy says. */
		pool->is_rdma |= !pool->vfio && strcasecmp(source_text(&link) ?: "", "ib") == 0;
		source_note(&link, "vfplug does not set a port's link type in the firmware");
	}
	pool->mtu = source_number(&mtu);
	if (pool->vfio && (pool->external || pool->mode == MODE_WHOLE))
		source_drop(&mtu, "a device on vfio-pci gets its MTU from the application");
}

void import_node_policy(struct import *import, const struct source_value *spec,
			const char *namespace)
{
	const char *name = source_need_text(spec, "resourceName");
	const struct source_value type = source_take(spec, "deviceType");
	const struct source_value priority = source_take(spec, "priority");
	const char *type_name = source_text(&type);
	struct import_pool *pool = import_pool_add(import, spec->origin, name, NULL);

	if (!pool)
		return;
	pool->tool = TOOL_OPERATOR;
	pool->tool_namespace = namespace;
	pool->vfio = type_name && text_equal(type_name, "vfio-pci");
	if (type_name && !pool->vfio && !text_equal(type_name, "netdevice"))
		source_fail(&type, "this is %s; expected netdevice or vfio-pci", QUOTED(type_name));
	pool->priority = source_is_set(&priority) ? source_number(&priority) : DEFAULT_PRIORITY;
	pool->is_rdma = source_take_bool(spec, "isRdma");
	pool->vhost_net = source_take_bool(spec, "needVhostNet");
	pool->ignore_numa = source_take_bool(spec, "excludeTopology");
	import_nodes_read(import, import->pool_count - 1, spec);
	read_nic_selector(import, pool, spec);
	read_num_vfs(import, pool, spec);
	read_card_settings(import, pool, spec);
}
