/* SPDX-License-Identifier: Apache-2.0 */
/* The input as each stored file that is read by its path. What loads must be written in a form
 * that loads, and that is written the same way again. */
#include <limits.h>
#include <stdio.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "store/cordons.h"
#include "store/mtu_change.h"
#include "store/node_file.h"
#include "store/original_driver.h"
#include "store/workload_file.h"

#include "fuzz.h"

#define ADDRESS "0000:41:10.0"
#define BOOT_ID "boot"
#define COOKIE 7

static bool rewrite_workload(const char *home, struct error *error)
{
	CLEANUP(workload_file_clear) struct workload_file file = { 0 };

	if (workload_file_load(home, BOOT_ID, COOKIE, &file, error) < 0)
		return false;
	require(workload_file_save(home, BOOT_ID, &file, error) == 0);
	return true;
}

static bool rewrite_cordons(const char *home, struct error *error)
{
	CLEANUP(cordons_clear) struct cordons cordons = { 0 };

	if (cordons_load(home, &cordons, error) < 0)
		return false;
	for (size_t i = 0; i < cordons.member_count; i++)
		require(cordons_find_member(&cordons, cordons.members[i].id));
	require(cordons_save(home, &cordons, error) == 0);
	return true;
}

static bool rewrite_node(const char *home, struct error *error)
{
	CLEANUP(labels_clear) struct labels labels = { 0 };

	if (node_file_load(home, "worker", &labels, error) < 0)
		return false;
	require(node_file_save(home, "worker", &labels, error) == 0);
	return true;
}

static bool rewrite_mtu_change(const char *home, struct error *error)
{
	const struct mtu_change change = mtu_change_load(home, ADDRESS);

	if (!change.original)
		return false;
	require(mtu_change_save(home, ADDRESS, &change, error) == 0);
	return true;
}

static bool rewrite_original_driver(const char *home, struct error *error)
{
	const struct original_driver original = original_driver_load(home, ADDRESS);

	require(original.known && original_driver_save(home, ADDRESS, &original, error) == 0);
	return true;
}

static const struct format {
	const char *folder;
	const char *name;
	/* Loads the file and stores it again. Returns whether it loaded. */
	bool (*rewrite)(const char *home, struct error *error);
} formats[] = {
	{ "workloads", "7", rewrite_workload },
	{ "pfs", ADDRESS, rewrite_mtu_change },
	{ "vfio", ADDRESS, rewrite_original_driver },
	{ "", "cordons", rewrite_cordons },
	{ "", "node", rewrite_node },
};

static void write_bytes(const char *path, const uint8_t *data, size_t size)
{
	FILE *stream = fopen(path, "we");

	require(stream && fwrite(data, 1, size, stream) == size && fclose(stream) == 0);
}

static void require_round_trip(const struct format *format, const uint8_t *data, size_t size)
{
	CLEANUP(buffer_clear) struct buffer first = { 0 };
	CLEANUP(buffer_clear) struct buffer second = { 0 };
	/* In memory, since some are synced. */
	char home[] = "/dev/shm/vfplug-fuzz-XXXXXX", folder[PATH_MAX], path[PATH_MAX];
	struct error error;

	require(mkdtemp(home));
	TEXT_FORMAT(folder, "%s/%s", home, format->folder);
	TEXT_FORMAT(path, "%s/%s.json", folder, format->name);
	require(directory_make(folder, 0700) == 0);
	write_bytes(path, data, size);
	if (format->rewrite(home, &error))
		require(file_read(path, INT_MAX, &first) == 0 && format->rewrite(home, &error) &&
			file_read(path, INT_MAX, &second) == 0 &&
			text_equal(buffer_text(&first), buffer_text(&second)));
	directory_remove(folder);
	directory_remove(home);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		require_round_trip(&formats[i], data, size);
	return 0;
}
