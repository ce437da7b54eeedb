/* SPDX-License-Identifier: Apache-2.0 */
/* The input is the payload of a netlink message, which every parser of link replies is given. */
#include <linux/rtnetlink.h>
#include <string.h>

#include "base/error.h"
#include "base/json.h"
#include "kernel/ip/host_sysctls.h"
#include "kernel/link/attributes.h"
#include "kernel/link/link.h"
#include "kernel/link/link_message.h"
#include "kernel/netlink/netlink.h"
#include "kernel/pci/vf_message.h"
#include "kernel/pci/vf_statistics.h"

#include "fuzz.h"

/* Whatever is read from the kernel must load again once it is stored. */
static void check_attributes(const struct nlmsghdr *message)
{
	CLEANUP(attributes_free) struct attributes *parsed = NULL;
	CLEANUP(attributes_free) struct attributes *loaded = NULL;
	CLEANUP(json_free) struct json *json = NULL;

	if (attributes_parse(message, &parsed) < 0)
		return;
	json = json_new_object();
	attributes_to_json(parsed, json);
	if (attributes_from_json(json, &loaded) < 0)
		abort();
}

static void check_sysctls(struct nlmsghdr *message)
{
	CLEANUP(host_sysctls_free) struct host_sysctls *parsed = host_sysctls_new();
	CLEANUP(host_sysctls_free) struct host_sysctls *loaded = NULL;
	CLEANUP(json_free) struct json *json = json_new_object();

	if (!parsed || host_sysctls_parse(message, parsed) < 0)
		return;
	host_sysctls_to_json(parsed, json);
	require(host_sysctls_from_json(json, &loaded) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(pointer_free) struct nlmsghdr *message = message_of(RTM_NEWLINK, data, size);
	CLEANUP(vf_list_clear) struct vf_list list = { 0 };
	CLEANUP(vf_statistics_clear) struct vf_statistics statistics = { 0 };
	CLEANUP(link_clear) struct link link = { 0 };
	struct error error;

	if (link_parse(message, &link) == 0 && strlen(link.name) >= sizeof(link.name))
		abort();
	if (vf_list_parse(message, &list) == 0 && list.count > list.total)
		abort();
	if (vf_statistics_parse(message, &statistics) == 0)
		require(statistics.count <= list.count);
	check_attributes(message);
	check_sysctls(message);

	message->nlmsg_flags = NLM_F_ACK_TLVS | (size % 2 ? NLM_F_CAPPED : 0);
	for (int type = NLMSG_ERROR; type <= NLMSG_DONE; type++) {
		message->nlmsg_type = type;
		if (netlink_parse_status(message, &error) > 0)
			abort();
	}
	return 0;
}
