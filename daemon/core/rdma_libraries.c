/* SPDX-License-Identifier: Apache-2.0 */
#include "core/rdma_libraries.h"

#include <limits.h>
#include <net/if_arp.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "core/attachment.h"
#include "core/request.h"
#include "model/oci.h"

#define NCCL_FILE "nccl.conf"
#define UCX_FILE "ucx.conf"
#define UCX_FILTER "UCX_IB_ROCE_SUBNETS="
/* UCX reads 199 bytes of a line, with its newline. */
#define UCX_LIST_SIZE (199 - (sizeof(UCX_FILTER) - 1))

/* Both libraries hold every RoCE port to one filter, and cannot use a port that it leaves out. */
struct gid_filter {
	bool needed; /* a port is shared */
	size_t port_count;
	bool complete; /* each port has an address, and they fit in `list` */
	struct prefix first;
	char list[UCX_LIST_SIZE];
};

static bool is_roce(const struct workload *workload, const struct lease *lease)
{
	return lease_has_rdma(lease) && lease->hardware.link_type == ARPHRD_ETHER &&
	       request_covers(&workload->request, lease);
}

/* The address whose GID the lease's gid_index is, with the length of a single host. */
static struct prefix own_address(const struct lease *lease)
{
	struct prefix best = { 0 };

	for (size_t i = 0; lease_has_link(lease) && i < lease->assigned.address_count; i++) {
		const struct ip *ip = &lease->assigned.addresses[i].prefix.ip;

		if (ip->family == AF_INET)
			return (struct prefix){ *ip, 32 };
		if (!best.length && !ip_is_link_local(ip))
			best = (struct prefix){ *ip, 128 };
	}
	return best;
}

static bool is_first_on_port(const struct workload *workload, size_t index)
{
	const struct rdma_device *own = &workload->attachments[index]->lease->rdma.device;

	for (size_t i = 0; i < index; i++) {
		const struct lease *other = workload->attachments[i]->lease;

		if (is_roce(workload, other) && other->rdma.device.port == own->port &&
		    text_equal(other->rdma.device.name, own->name))
			return false;
	}
	return true;
}

static struct gid_filter filter_of(const struct workload *workload)
{
	struct gid_filter filter = { .complete = true };

	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;
		const struct prefix address = own_address(lease);
		const size_t used = strlen(filter.list);

		if (!is_roce(workload, lease) || !is_first_on_port(workload, i))
			continue;
		filter.needed |= lease_is_share(lease) && lease_has_link(lease);
		if (filter.port_count++ == 0)
			filter.first = address;
		if (!address.length ||
		    !text_format(filter.list + used, sizeof(filter.list) - used, "%s%s",
				 used ? "," : "", prefix_text(&address).text))
			filter.complete = false;
	}
	return filter;
}

/* NCCL takes a single range. */
static bool suits_nccl(const struct gid_filter *filter)
{
	return filter->complete && filter->port_count == 1;
}

/* Each library has one class for all its ports. */
static int set_traffic_class(const struct workload *workload, struct labels *environment)
{
	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct settings *settings = &workload->attachments[i]->lease->settings;
		char text[16];

		if (!settings->has_traffic_class)
			continue;
		TEXT_FORMAT(text, "%u", settings->traffic_class);
		return labels_set(environment, "NCCL_IB_TC", text)
			       ?: labels_set(environment, "UCX_IB_TRAFFIC_CLASS", text);
	}
	return 0;
}

int rdma_libraries_variables(const struct workload *workload, struct labels *environment)
{
	const struct gid_filter filter = filter_of(workload);
	int r = set_traffic_class(workload, environment);

	if (r == 0 && filter.needed)
		r = labels_set(environment, OCI_UCX_DIRECTORY, OCI_MOUNT_POINT);
	/* It hides ~/.nccl.conf, so it is set only where it can help. */
	if (r == 0 && filter.needed && filter.port_count == 1)
		r = labels_set(environment, "NCCL_CONF_FILE", OCI_MOUNT_POINT "/" NCCL_FILE);
	return r;
}

static int put_file(const char *directory, const char *name, const char *text, struct error *error)
{
	char path[PATH_MAX];
	int r;

	TEXT_FORMAT(path, "%s/%s", directory, name);
	r = text[0] ? file_replace(path, text, 0644, false) : file_remove(path);
	return r < 0 ? error_errno(error, r, "cannot write %s", path) : 0;
}

int rdma_libraries_write(const struct workload *workload, const char *directory,
			 struct error *error)
{
	const struct gid_filter filter = filter_of(workload);
	char nccl[256] = "", ucx[256] = "";

	if (filter.needed && suits_nccl(&filter))
		TEXT_FORMAT(nccl, "NCCL_IB_ADDR_FAMILY=%s\nNCCL_IB_ADDR_RANGE=%s\n",
			    filter.first.ip.family == AF_INET ? "AF_INET" : "AF_INET6",
			    prefix_text(&filter.first).text);
	/* UCX would warn of UCX_CONFIG_DIR itself, on the stdout of every process. */
	if (filter.needed)
		TEXT_FORMAT(ucx, "UCX_WARN_UNUSED_ENV_VARS=n\n" UCX_FILTER "%s\n",
			    filter.complete ? filter.list : "all");
	return put_file(directory, NCCL_FILE, nccl, error)
		       ?: put_file(directory, UCX_FILE, ucx, error);
}

void rdma_libraries_to_json(const struct workload *workload, struct json *object)
{
	const struct gid_filter filter = filter_of(workload);
	struct json *names;

	if (!filter.needed || suits_nccl(&filter) || !workload_is_running(workload))
		return;
	names = json_add_array(object, "unsure_of_gid");
	json_add_text(names, NULL, "NCCL");
	if (!filter.complete)
		json_add_text(names, NULL, "UCX");
}
