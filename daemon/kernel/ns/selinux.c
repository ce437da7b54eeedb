/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ns/selinux.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/text.h"

#define ATTRIBUTE "security.selinux"
/* With no categories, as an engine labels a volume that containers share. */
#define CONTAINER_LABEL "system_u:object_r:container_file_t:s0"

static int label(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return lsetxattr(path, ATTRIBUTE, CONTAINER_LABEL, sizeof(CONTAINER_LABEL), 0);
}

int selinux_share_directory(const char *parent, const char *name)
{
	char path[PATH_MAX];
	int r;

	if (getxattr(parent, ATTRIBUTE, NULL, 0) <= 0)
		return 0;
	r = TEXT_FORMAT(path, "%s/%s", parent, name) ? directory_make(path, 0755) : -ENAMETOOLONG;
	if (r < 0)
		return r;
	return nftw(path, label, 4, FTW_PHYS) == 0 ? 0 : -errno;
}
