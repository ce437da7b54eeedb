/* SPDX-License-Identifier: Apache-2.0 */
#include "store/lease_file.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "store/json_file.h"

/* A mode takes no space: a lease file with this one is being released, whatever it says. */
#define RELEASING_MODE 0400

struct path {
	char text[PATH_MAX];
};

static struct path path_of(const char *runtime_dir, const char *id, uint64_t cookie,
			   const char *suffix)
{
	struct path path;

	TEXT_FORMAT(path.text, "%s/leases/%s@%" PRIu64 JSON_FILE_SUFFIX "%s", runtime_dir, id,
		    cookie, suffix);
	return path;
}

int lease_file_save(const char *runtime_dir, const struct lease *lease, struct error *error)
{
	const struct path path =
		path_of(runtime_dir, lease->hardware.id, lease->owner.netns_cookie, "");
	CLEANUP(json_free) struct json *json = lease_to_json(lease);

	return json_file_write(path.text, json, false, error);
}

void lease_file_save_releasing(const char *runtime_dir, const struct lease *lease)
{
	if (lease_file_save(runtime_dir, lease, NULL) < 0)
		chmod(path_of(runtime_dir, lease->hardware.id, lease->owner.netns_cookie, "").text,
		      RELEASING_MODE);
}

int lease_file_remove(const char *runtime_dir, const struct lease *lease, struct error *error)
{
	const struct path path =
		path_of(runtime_dir, lease->hardware.id, lease->owner.netns_cookie, "");
	const int r = file_remove(path.text);

	return r < 0 ? error_errno(error, r, "cannot remove %s", path.text) : 0;
}

int lease_file_forget_damaged(const char *runtime_dir, const char *id, uint64_t netns_cookie)
{
	const int r = file_remove(path_of(runtime_dir, id, netns_cookie, "").text);

	if (r < 0)
		return r;
	return file_remove(path_of(runtime_dir, id, netns_cookie, JSON_FILE_DAMAGED_SUFFIX).text);
}

/* Returns what follows ".json", or NULL for a file that is not ours. */
static const char *parse_name(const char *name, struct lease_file_entry *entry)
{
	const char *at = strrchr(name, '@');
	char *end;

	if (!at || at == name || !TEXT_FORMAT(entry->id, "%.*s", (int)(at - name), name))
		return NULL;
	entry->netns_cookie = strtoull(at + 1, &end, 10);
	return text_after(end, JSON_FILE_SUFFIX);
}

static int read_lease(const char *path, struct lease_file_entry *entry)
{
	CLEANUP(json_free) struct json *json = NULL;
	CLEANUP(lease_free) struct lease *lease = NULL;
	int r = json_file_read(path, LEASE_VERSION, &json, &entry->lease_error);
	struct stat status;

	if (r >= 0)
		r = lease_from_json(json, &lease, &entry->lease_error);
	if (r < 0)
		return r == -EINVAL ? -EBADMSG : r;
	if (!lease->baseline || !text_equal(lease->hardware.id, entry->id) ||
	    lease->owner.netns_cookie != entry->netns_cookie)
		return error_set(&entry->lease_error, -EBADMSG,
				 "it is incomplete or another device's");
	if (stat(path, &status) == 0 && (status.st_mode & 0777) == RELEASING_MODE)
		lease->phase = LEASE_RELEASING;
	entry->lease = TAKE_PTR(lease);
	return 0;
}

/* Returns 1 if the file stands for a lease, readable or not. */
static int load_file(const char *path, const char *suffix, const char *boot_id,
		     struct lease_file_entry *entry)
{
	int r;

	if (!boot_id)
		return !suffix[0] && read_lease(path, entry) == 0;
	if (text_equal(suffix, JSON_FILE_DAMAGED_SUFFIX))
		return error_set(&entry->lease_error, 1, "its lease was damaged, and is kept as %s",
				 path);
	if (text_equal(suffix, ".tmp"))
		file_remove(path);
	if (suffix[0])
		return 0;

	r = read_lease(path, entry);
	if (r == -EPROTONOSUPPORT)
		return error_prefix(&entry->lease_error, 1, "its lease %s is too new", path);
	if (r == -EBADMSG)
		return error_prefix(&entry->lease_error, 1,
				    "its lease is damaged, and is kept as %s%s", path,
				    json_file_set_aside(path) == 0 ? JSON_FILE_DAMAGED_SUFFIX : "");
	if (r < 0)
		return r;
	if (text_equal(entry->lease->boot_id, boot_id))
		return 1;
	log_about(LOG_INFO, NULL, entry->id, "dropping a lease from before the reboot");
	file_remove(path);
	return 0;
}

int lease_file_load(const char *runtime_dir, const char *boot_id,
		    int (*callback)(struct lease_file_entry *entry, void *userdata), void *userdata,
		    struct error *error)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	char path[PATH_MAX];
	int r;

	TEXT_FORMAT(path, "%s/leases", runtime_dir);
	r = directory_list(path, &names);
	if (r == -ENOENT)
		return 0;
	for (size_t i = 0; r >= 0 && i < names.count; i++) {
		struct lease_file_entry entry = { 0 };
		const char *suffix = parse_name(names.items[i], &entry);

		TEXT_FORMAT(path, "%s/leases/%s", runtime_dir, names.items[i]);
		r = suffix ? load_file(path, suffix, boot_id, &entry) : 0;
		if (r > 0)
			r = callback(&entry, userdata);
		lease_free(&entry.lease);
	}
	return r < 0 ? error_errno(error, r, "cannot load %s", path) : 0;
}
