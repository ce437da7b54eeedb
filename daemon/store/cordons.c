/* SPDX-License-Identifier: Apache-2.0 */
#include "store/cordons.h"

#include <limits.h>

#include "base/array.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "store/json_file.h"

#define PATH_FORMAT "%s/cordons" JSON_FILE_SUFFIX

const char *cordon_kind_name(enum cordon_kind kind)
{
	return kind == CORDON_POOL ? "pool" : kind == CORDON_PF ? "pf" : "device";
}

const struct strv *cordons_of(const struct cordons *cordons, enum cordon_kind kind)
{
	return kind == CORDON_POOL ? &cordons->pools
	       : kind == CORDON_PF ? &cordons->pfs
				   : &cordons->devices;
}

static int compare_id(const void *id, const void *member)
{
	return strcmp(id, ((const struct cordon_member *)member)->id);
}

struct cordon_member *cordons_find_member(const struct cordons *cordons, const char *id)
{
	return ARRAY_SEARCH(id, cordons->members, cordons->member_count, compare_id);
}

int cordons_add_member(struct cordons *cordons, const char *id, const char *pool)
{
	CLEANUP(pointer_free) char *copy = strdup(pool);
	struct cordon_member *member =
		copy ? ARRAY_ADD(cordons->members, cordons->member_count) : NULL;

	if (!member)
		return -ENOMEM;
	for (; member > cordons->members && compare_id(id, member - 1) < 0; member--)
		*member = member[-1];
	TEXT_COPY(member->id, id);
	member->pool = TAKE_PTR(copy);
	return 0;
}

void cordons_remove_member(struct cordons *cordons, size_t index)
{
	free(cordons->members[index].pool);
	ARRAY_REMOVE(cordons->members, cordons->member_count, index);
}

int cordons_copy(const struct cordons *cordons, struct cordons *copy)
{
	int r = strv_add_all(&copy->pools, &cordons->pools)
			?: strv_add_all(&copy->pfs, &cordons->pfs);

	if (r == 0)
		r = strv_add_all(&copy->devices, &cordons->devices);
	for (size_t i = 0; r == 0 && i < cordons->member_count; i++)
		r = cordons_add_member(copy, cordons->members[i].id, cordons->members[i].pool);
	return r;
}

static int read_members(const struct json *members, struct cordons *cordons)
{
	int r = members && !json_is_array(members) ? -EINVAL : 0;

	for (size_t i = 0; r == 0 && i < json_length(members); i++) {
		const char *pool = json_get_text(json_at(members, i), "pool");
		char id[DEVICE_ID_SIZE];

		r = pool ? JSON_GET_CHARS(json_at(members, i), "id", id) : -EINVAL;
		if (r == 0)
			r = cordons_add_member(cordons, id, pool);
	}
	return r;
}

int cordons_load(const char *state_dir, struct cordons *ret, struct error *error)
{
	CLEANUP(json_free) struct json *json = NULL;
	struct cordons cordons = { 0 };
	char path[PATH_MAX];
	int r;

	TEXT_FORMAT(path, PATH_FORMAT, state_dir);
	r = json_file_read(path, CORDONS_VERSION, &json, error);
	if (r == 0) {
		r = json_to_strv(json_get(json, "pools"), &cordons.pools);
		if (r == 0)
			r = json_to_strv(json_get(json, "devices"), &cordons.devices);
		if (r == 0 && json_get(json, "pfs"))
			r = json_to_strv(json_get(json, "pfs"), &cordons.pfs);
		if (r == 0)
			r = read_members(json_get(json, "members"), &cordons);
		if (r < 0)
			error_errno(error, r, "a list cannot be read");
	}
	if (r == 0 || r == -ENOENT) {
		*ret = cordons;
		return 0;
	}
	cordons_clear(&cordons);
	if (r != -EBADMSG && r != -EINVAL)
		return error_prefix(error, r, "cannot load %s", path);
	json_file_set_aside(path);
	return error_prefix(error, -EBADMSG,
			    "%s is damaged and has been set aside, so nothing is cordoned", path);
}

int cordons_save(const char *state_dir, const struct cordons *cordons, struct error *error)
{
	CLEANUP(json_free) struct json *json = json_new_object();
	struct json *members;
	char path[PATH_MAX];

	TEXT_FORMAT(path, PATH_FORMAT, state_dir);
	json_add_u64(json, "version", CORDONS_VERSION);
	json_add_strv(json, "pools", &cordons->pools);
	json_add_strv(json, "devices", &cordons->devices);
	if (cordons->pfs.count)
		json_add_strv(json, "pfs", &cordons->pfs);
	members = cordons->member_count ? json_add_array(json, "members") : NULL;
	for (size_t i = 0; i < cordons->member_count; i++) {
		struct json *member = json_add_object(members, NULL);

		json_add_text(member, "id", cordons->members[i].id);
		json_add_text(member, "pool", cordons->members[i].pool);
	}
	return json_file_write(path, json, true, error);
}

void cordons_clear(struct cordons *cordons)
{
	strv_clear(&cordons->pools);
	strv_clear(&cordons->pfs);
	strv_clear(&cordons->devices);
	while (cordons->member_count > 0)
		cordons_remove_member(cordons, cordons->member_count - 1);
	pointer_free(&cordons->members);
}
