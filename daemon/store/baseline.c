/* SPDX-License-Identifier: Apache-2.0 */
#include "store/baseline.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/json.h"
#include "kernel/bpf/programs.h"
#include "kernel/ip/host_addressing.h"
#include "kernel/ip/host_sysctls.h"
#include "kernel/link/attributes.h"

static void paired_vf_to_json(const struct paired_vf *vf, struct json *object)
{
	json_add_text(object, "parent", vf->parent);
	json_add_text(object, "name", vf->name);
	json_add_strv(object, "altnames", &vf->altnames);
}

static int paired_vf_from_json(const struct json *object, struct paired_vf *vf)
{
	if (JSON_GET_CHARS(object, "parent", vf->parent) < 0 ||
	    JSON_GET_CHARS(object, "name", vf->name) < 0 || !link_name_is_valid(vf->name))
		return -EINVAL;
	return json_to_strv(json_get(object, "altnames"), &vf->altnames);
}

static void link_to_json(const struct baseline *baseline, struct json *object)
{
	json_add_text(object, "name", baseline->name);
	json_add_strv(object, "altnames", &baseline->altnames);
	json_add_text(object, "kind", baseline->kind);
	json_add_text(object, "parent", baseline->parent);
	json_add_text(object, "mac", hwaddr_text(&baseline->mac).text);
	json_add_bool(object, "up", baseline->up);
	if (baseline->paired_vf.parent[0])
		paired_vf_to_json(&baseline->paired_vf, json_add_object(object, "paired_vf"));
	attributes_to_json(baseline->attributes, json_add_object(object, "attributes"));
	programs_to_json(baseline->programs, json_add_object(object, "programs"));
	host_addressing_to_json(baseline->addressing, json_add_object(object, "addressing"));
	if (baseline->irqs.count)
		json_add_labels(object, "irqs", &baseline->irqs);
	if (baseline->sysctls)
		host_sysctls_to_json(baseline->sysctls, json_add_object(object, "sysctls"));
}

void baseline_to_json(const struct baseline *baseline, struct json *object)
{
	if (baseline->attributes)
		link_to_json(baseline, object);
	json_add_text(object, "admin_mac", hwaddr_text(&baseline->vf.admin_mac).text);
	vf_settings_to_json(&baseline->vf.settings, json_add_object(object, "vf"));
	if (baseline->guids.present) {
		json_add_u64(object, "node_guid", baseline->guids.node);
		json_add_u64(object, "port_guid", baseline->guids.port);
	}
	if (baseline->rdma_name[0])
		json_add_text(object, "rdma_name", baseline->rdma_name);
	if (baseline->has_roce_tos)
		json_add_u64(object, "roce_tos", baseline->roce_tos);
}

static int link_from_json(const struct json *object, struct baseline *baseline)
{
	const char *mac = json_get_text(object, "mac");
	int r;

	if (JSON_GET_CHARS(object, "name", baseline->name) < 0 ||
	    !link_name_is_valid(baseline->name) ||
	    JSON_GET_CHARS(object, "kind", baseline->kind) < 0 ||
	    JSON_GET_CHARS(object, "parent", baseline->parent) < 0 || !mac ||
	    hwaddr_parse(mac, &baseline->mac) < 0)
		return -EINVAL;
	baseline->up = json_is_true(json_get(object, "up"));
	r = json_to_strv(json_get(object, "altnames"), &baseline->altnames);
	if (r == 0)
		r = attributes_from_json(json_get(object, "attributes"), &baseline->attributes);
	if (r == 0)
		r = programs_from_json(json_get(object, "programs"), &baseline->programs);
	if (r == 0)
		r = host_addressing_from_json(json_get(object, "addressing"),
					      &baseline->addressing);
	if (r == 0)
		r = json_to_labels(json_get(object, "irqs"), &baseline->irqs);
	if (r == 0 && json_get(object, "paired_vf"))
		r = paired_vf_from_json(json_get(object, "paired_vf"), &baseline->paired_vf);
	if (r == 0 && json_get(object, "sysctls"))
		r = host_sysctls_from_json(json_get(object, "sysctls"), &baseline->sysctls);
	return r;
}

int baseline_from_json(const struct json *object, bool with_link, struct baseline **ret)
{
	CLEANUP(baseline_free) struct baseline *baseline = calloc(1, sizeof(*baseline));
	const char *admin_mac = json_get_text(object, "admin_mac");
	int r;

	if (!baseline)
		return -ENOMEM;
	if (!admin_mac || hwaddr_parse(admin_mac, &baseline->vf.admin_mac) < 0 ||
	    vf_settings_from_json(json_get(object, "vf"), &baseline->vf.settings) < 0 ||
	    (json_get(object, "rdma_name") &&
	     JSON_GET_CHARS(object, "rdma_name", baseline->rdma_name) < 0))
		return -EINVAL;
	baseline->guids.present = json_get_u64(object, "node_guid", &baseline->guids.node) == 0 &&
				  json_get_u64(object, "port_guid", &baseline->guids.port) == 0;
	baseline->has_roce_tos = json_get_u32(object, "roce_tos", &baseline->roce_tos) == 0;
	r = with_link ? link_from_json(object, baseline) : 0;
	if (r == 0)
		*ret = TAKE_PTR(baseline);
	return r;
}

void baseline_free(struct baseline **baseline)
{
	if (!*baseline)
		return;
	strv_clear(&(*baseline)->altnames);
	strv_clear(&(*baseline)->paired_vf.altnames);
	labels_clear(&(*baseline)->irqs);
	attributes_free(&(*baseline)->attributes);
	programs_free(&(*baseline)->programs);
	host_addressing_free(&(*baseline)->addressing);
	host_sysctls_free(&(*baseline)->sysctls);
	pointer_free(baseline);
}
