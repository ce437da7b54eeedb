/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/node_policy.h"

#include "base/buffer.h"
#include "base/text.h"
#include "config/node.h"
#include "ctl/import/import.h"
#include "ctl/import/pool.h"

/* The operator selects by the PF's PCI id, and a pool by the VF's. These are the physical cards
 * that the operator supports; no two vendors among them use the same id. */
static const struct {
	const char *vf;
	const char *pfs;
} models[] = {
	{ "10ca", "10c9" },
	{ "154c", "0d58 1572 1581 1583 1589 158a 158b 15ff" },
	{ "1565", "1563" },
	{ "1889", "1249 124a 124c 124d 12d2 12d3 1591 1592 1593 1599 159b 188a 579c 579d 579e" },
	{ "1014", "1013" },
	{ "1016", "1015" },
	{ "1018", "1017" },
	{ "101a", "1019" },
	{ "101c", "101b" },
	{ "101e", "101d 101f 1021 1023 1025 a2d6 a2dc" },
	{ "1664", "1654" },
	{ "16dc", "16d7" },
	{ "1806", "1750" },
	{ "b103", "b100" },
	{ "b203", "b200" },
	{ "b603", "b600" },
	{ "b903", "b900" },
	{ "ba03", "ba00" },
};

static const char *vf_id_of(const char *pf_id)
{
	for (size_t i = 0; strlen(pf_id) == 4 && !strchr(pf_id, ' ') && i < ARRAY_SIZE(models); i++)
		if (strcasestr(models[i].pfs, pf_id))
			return models[i].vf;
	return NULL;
}

static void read_device_id(struct import *import, struct import_pool *pool,
			   const struct source_value *id)
{
	const char *pf_id = source_text(id), *vf_id;

	if (!pf_id)
		return;
	vf_id = vf_id_of(pf_id);
	if (!vf_id) {
		import_pool_leave_out(
			import, pool, id->origin,
			"the id of this PF's VFs is not known; put it under devices, from lspci -nn");
		return;
	}
	reader_has_memory(&import->reader, strv_add(&pool->selectors[SELECT_DEVICES], vf_id) == 0);
	if (pool->vfio && !import_pool_names_pfs(pool))
		import_pool_leave_out(
			import, pool, id->origin,
			"other cards may have the same VF id, and their VFs would be bound to vfio-pci too; add pfNames or rootDevices");
	else
		source_note(
			id,
			"a pool cannot select by the PF's id; it has the VFs' id %s instead, which other cards may share; only pfNames or rootDevices keeps the pool, and its numVfs, to these PFs",
			vf_id);
}

static void read_nic_selector(struct import *import, struct import_pool *pool,
			      struct source_value *spec)
{
	struct source_value nic = source_take(spec, "nicSelector");
	const struct source_value vendor = source_take(&nic, "vendor");
	const struct source_value names = source_take(&nic, "pfNames");
	const struct source_value roots = source_take(&nic, "rootDevices");
	const struct source_value id = source_take(&nic, "deviceID");

	if (source_is_set(&vendor))
		import_pool_select(import, pool, SELECT_VENDORS, &vendor);
	import_pool_select(import, pool, SELECT_PF_NAMES, &names);
	import_pool_select(import, pool, SELECT_ROOT_DEVICES, &roots);
	read_device_id(import, pool, &id);
	import_pool_refuse_rest(import, pool, &nic);
	if (!pool->left_out && !source_is_set(&vendor) && !source_is_set(&id) &&
	    !import_pool_names_pfs(pool))
		import_pool_leave_out(import, pool, nic.origin, "its nicSelector selects nothing");
}

static void read_node_selector(struct import *import, struct import_pool *pool,
			       struct source_value *spec)
{
	const struct source_value selector = source_take(spec, "nodeSelector");
	CLEANUP(strv_clear) struct strv labels = { 0 };
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	struct reader *reader = &import->reader;
	struct source_value value;
	const char *key;

	for (size_t i = 0; source_next(&selector, &i, &key, &value);) {
		const char *wanted = source_text(&value);
		const char *label = reader_format(reader, "%s=%s", key, wanted ? wanted : "");

		reader_has_memory(reader, strv_add(&labels, label) == 0);
	}
	if (labels.count == 0)
		return;
	strv_sort(&labels);
	for (size_t i = 0; i < labels.count; i++)
		buffer_printf(&text, "%s%s", i ? "," : "", labels.items[i]);
	reader_has_memory(reader, !text.failed);
	pool->nodes = reader_format(reader, "%s", buffer_text(&text));
	source_note(
		&selector,
		"not carried over: %s applies on every node that has this file; move it to a file in conf.d whose `nodes` lists the nodes with %s",
		QUOTED(pool->name), pool->nodes);
}

static void read_num_vfs(struct import *import, struct import_pool *pool, struct source_value *spec)
{
	const struct source_value num_vfs = source_take(spec, "numVfs");
	const bool external = source_take_bool(spec, "externallyManaged");
	const int64_t count = source_number(&num_vfs);

	if (count <= 0)
		import_pool_leave_out(
			import, pool, num_vfs.origin,
			"it has no VFs; whole NICs go in a pool with mode: hostDevice");
	else if (external)
		source_note(
			&num_vfs,
			"not carried over: with externallyManaged, the pool takes all VFs that exist and match");
	else if (!import_pool_names_pfs(pool))
		source_note(
			&num_vfs,
			"not carried over: vfplug makes VFs only on PFs that pfNames or rootDevices names; until you add one, the pool takes the VFs that exist");
	else
		pool->num_vfs = count;
}

static void read_card_settings(struct import *import, struct import_pool *pool,
			       struct source_value *spec)
{
	const struct source_value mode = source_take(spec, "eSwitchMode");
	const struct source_value vdpa = source_take(spec, "vdpaType");
	const struct source_value link = source_take(spec, "linkType");
	const struct source_value mtu = source_take(spec, "mtu");
	const char *mode_name = source_text(&mode);

	if (mode_name && !text_equal(mode_name, "legacy"))
		import_pool_leave_out(import, pool, mode.origin, "vfplug has no switchdev");
	if (source_is_set(&vdpa))
		import_pool_leave_out(import, pool, vdpa.origin, "vfplug has no vDPA");
	if (source_is_set(&link)) {
		/* As with the operator: a VF on vfio-pci shows no link type. */
		if (!pool->vfio)
			import_pool_select(import, pool, SELECT_LINK_TYPES, &link);
		source_note(&link, "vfplug does not set a port's link type in the firmware");
	}
	pool->mtu = source_number(&mtu);
	if (pool->mtu > 0)
		source_note(&mtu, "vfplug does not set the PF's MTU, so set it on the host; %s",
			    pool->vfio ? "a VF on vfio-pci gets its own from the application"
				       : "the VF's is set by each policy");
}

void import_node_policy(struct import *import, struct source_value *spec, const char *prefix)
{
	const char *name = source_need_text(spec, "resourceName");
	const struct source_value type = source_take(spec, "deviceType");
	const struct source_value priority = source_take(spec, "priority");
	const char *type_name = source_text(&type);
	struct import_pool *pool = import_pool_add(import, spec->origin, name, prefix);

	if (!pool)
		return;
	pool->vfio = type_name && text_equal(type_name, "vfio-pci");
	if (type_name && !pool->vfio && !text_equal(type_name, "netdevice"))
		source_fail(&type, "this is %s; expected netdevice or vfio-pci", QUOTED(type_name));
	pool->priority = source_is_set(&priority) ? source_number(&priority) : 0;
	pool->is_rdma = source_take_bool(spec, "isRdma");
	pool->vhost_net = source_take_bool(spec, "needVhostNet");
	pool->ignore_numa = source_take_bool(spec, "excludeTopology");
	read_node_selector(import, pool, spec);
	read_nic_selector(import, pool, spec);
	read_num_vfs(import, pool, spec);
	read_card_settings(import, pool, spec);
	source_leave_rest(spec, NO_SUCH_SETTING);
}
