/* SPDX-License-Identifier: Apache-2.0 */
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/strv.h"
#include "base/text.h"

/* A path that does not fit becomes "", which no call finds. */
#define FORMAT_PATH(path, format) (void)(TEXT_FORMAT_ARGUMENTS(path, format) || ((path)[0] = '\0'))

int file_read(const char *path, size_t max_size, struct buffer *buffer)
{
	CLEANUP(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? -errno : buffer_read_all(buffer, fd, max_size);
}

int file_read_value_at(char *value, size_t size, int directory_fd, const char *path)
{
	CLEANUP(fd_close) int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC);
	ssize_t n;

	if (fd < 0)
		return -errno;
	n = read(fd, value, size - 1);
	if (n < 0)
		return -errno;
	if (n > 0 && value[n - 1] == '\n')
		n--;
	value[n] = '\0';
	return 0;
}

int file_read_value(char *value, size_t size, const char *path_format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, path_format);
	return file_read_value_at(value, size, AT_FDCWD, path);
}

static int write_all(int fd, const char *text)
{
	for (size_t left = strlen(text); left > 0;) {
		const ssize_t n = write(fd, text, left);

		if (n <= 0)
			return n < 0 ? -errno : -EIO;
		text += n;
		left -= (size_t)n;
	}
	return 0;
}

int file_write_value(const char *value, const char *path_format, ...)
{
	CLEANUP(fd_close) int fd = -1;
	char path[PATH_MAX];

	FORMAT_PATH(path, path_format);
	fd = open(path, O_WRONLY | O_CLOEXEC);
	return fd < 0 ? -errno : write_all(fd, value);
}

int file_link_name(char *name, size_t size, const char *path_format, ...)
{
	char path[PATH_MAX], target[PATH_MAX];
	ssize_t n;

	FORMAT_PATH(path, path_format);
	n = readlink(path, target, sizeof(target) - 1);
	if (n < 0)
		return -errno;
	target[n] = '\0';
	return text_format(name, size, "%s", basename(target)) ? 0 : -ENAMETOOLONG;
}

bool file_exists(const char *path_format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, path_format);
	return access(path, F_OK) == 0;
}

static int sync_parent(const char *path)
{
	CLEANUP(fd_close) int fd = -1;
	char copy[PATH_MAX];

	TEXT_COPY(copy, path);
	fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 || fsync(fd) < 0 ? -errno : 0;
}

int file_replace(const char *path, const char *text, mode_t mode, bool durable)
{
	CLEANUP(fd_close) int fd = -1;
	char temporary[PATH_MAX];
	int r;

	if (!TEXT_FORMAT(temporary, "%s.tmp", path))
		return -ENAMETOOLONG;
	fd = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
	if (fd < 0)
		return -errno;
	r = write_all(fd, text);
	if (r == 0 &&
	    (fchmod(fd, mode) < 0 || (durable && fsync(fd) < 0) || rename(temporary, path) < 0))
		r = -errno;
	if (r < 0) {
		unlink(temporary);
		return r;
	}
	return durable ? sync_parent(path) : 0;
}

int file_remove(const char *path)
{
	return unlink(path) < 0 && errno != ENOENT ? -errno : 0;
}

int directory_make(const char *path, mode_t mode)
{
	char copy[PATH_MAX];
	struct stat status;

	if (!path[0] || !TEXT_COPY(copy, path))
		return path[0] ? -ENAMETOOLONG : -ENOENT;
	for (char *slash = strchr(copy + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		/* A parent that cannot be made shows as the error of the last one. */
		mkdir(copy, 0755);
		*slash = '/';
	}
	if (mkdir(path, mode) == 0)
		return chmod(path, mode) < 0 ? -errno : 0;
	if (errno != EEXIST || stat(path, &status) < 0)
		return -errno;
	return S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
}

int directory_list(const char *path, struct strv *ret)
{
	CLEANUP(pointer_free) struct dirent **entries = NULL;
	const int count = scandir(path, &entries, NULL, alphasort);
	struct strv names = { 0 };
	int r = count < 0 ? -errno : 0;

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (r == 0 && !text_equal(name, ".") && !text_equal(name, ".."))
			r = strv_add(&names, name);
		free(entries[i]);
	}
	if (r < 0)
		strv_clear(&names);
	else
		*ret = names;
	return r;
}

int directory_remove(const char *path)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	const int r = directory_list(path, &names);

	if (r < 0)
		return r == -ENOENT ? 0 : r;
	for (size_t i = 0; i < names.count; i++) {
		char file[PATH_MAX];

		if (TEXT_FORMAT(file, "%s/%s", path, names.items[i]))
			unlink(file);
	}
	return rmdir(path) < 0 ? -errno : 0;
}
