/* SPDX-License-Identifier: Apache-2.0 */
#include "directories.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

static int lock_directory(const char *directory, const char *name, mode_t mode, int *ret_fd,
			  struct error *error)
{
	char path[PATH_MAX];
	const int r = directory_make(directory, mode);

	if (r < 0)
		return error_errno(error, r, "cannot make %s", directory);
	TEXT_FORMAT(path, "%s/%s", directory, name);
	*ret_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (*ret_fd >= 0 && flock(*ret_fd, LOCK_EX | LOCK_NB) == 0)
		return 0;
	if (errno == EWOULDBLOCK)
		return error_set(error, -EBUSY, "another vfplugd is already running with %s",
				 directory);
	return error_errno(error, -errno, "cannot lock %s", path);
}

int directories_claim(struct directories *directories, struct error *error)
{
	int r = lock_directory(directories->paths.runtime_dir, "runtime.lock", 0755,
			       &directories->locks[0], error);

	if (r < 0)
		return r;
	/* The container runtime is given paths in it. */
	if (!realpath(directories->paths.runtime_dir, directories->runtime_dir))
		return error_errno(error, -errno, "cannot resolve %s",
				   directories->paths.runtime_dir);
	directories->paths.runtime_dir = directories->runtime_dir;

	r = lock_directory(directories->paths.state_dir, "state.lock", 0700, &directories->locks[1],
			   error);
	if (r != -ENOSPC && r != -EDQUOT)
		return r;
	/* Devices can be served and released without it. */
	log_warning("%s", error->message);
	return 0;
}

void directories_clear(struct directories *directories)
{
	for (size_t i = 0; i < ARRAY_SIZE(directories->locks); i++)
		fd_close(&directories->locks[i]);
}
