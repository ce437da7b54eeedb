/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ns/sysctl.h"

#include <limits.h>

#include "base/error.h"
#include "base/file.h"
#include "base/net.h"
#include "base/text.h"
#include "kernel/ns/netns.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

struct assignment {
	char path[PATH_MAX];
	const char *value;
};

/* The last component of the key, or NULL if the key could reach beyond the link. */
static const char *key_leaf(const char *key)
{
	const size_t family_length = strspn(key, WORD_CHARACTERS);
	const char *leaf = text_after(key + family_length, "/conf/");

	if (!leaf)
		leaf = text_after(key + family_length, "/neigh/");
	if (family_length == 0 || !leaf || !leaf[0] || leaf[strspn(leaf, WORD_CHARACTERS)])
		return NULL;
	return leaf;
}

/* /proc/sys/net shows the namespace of the thread that looks. */
static int write_inside(void *userdata)
{
	const struct assignment *assignment = userdata;

	return file_write_value(assignment->value, "%s", assignment->path);
}

int sysctl_write(int netns_fd, const char *link_name, const char *key, const char *value,
		 struct error *error)
{
	struct assignment assignment = { .value = value };
	const char *leaf = key_leaf(key);
	int r;

	if (!leaf || !link_name_is_valid(link_name) || text_equal(link_name, "all") ||
	    text_equal(link_name, "default") ||
	    !TEXT_FORMAT(assignment.path, "/proc/sys/net/%.*s%s/%s", (int)(leaf - key), key,
			 link_name, leaf))
		return error_set(error, -EINVAL, "%s is not a sysctl of the link %s", key,
				 link_name);
	r = netns_run(netns_fd, write_inside, &assignment);
	if (r < 0)
		return error_errno(error, r, "cannot set the sysctl %s to \"%s\"",
				   text_after(assignment.path, "/proc/sys/"), value);
	return 0;
}
