/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/error.h"
#include "store/lease.h"

/* The lease files: leases/DEVICE@COOKIE.json in the runtime directory. The name alone says which
 * device is in which namespace, for when the contents are lost. */

int lease_file_save(const char *runtime_dir, const struct lease *lease, struct error *error);
/* Records that the release has begun, even on a full disk, which must not stop one. */
void lease_file_save_releasing(const char *runtime_dir, const struct lease *lease);
int lease_file_remove(const char *runtime_dir, const struct lease *lease, struct error *error);

struct lease_file_entry {
	char id[DEVICE_ID_SIZE];
	uint64_t netns_cookie;
	struct lease *lease; /* NULL: it cannot be read; the callback may take it */
	struct error lease_error; /* why not, and where the file is now */
};

/* Calls back for each lease of this boot, and removes those of others. Sets damaged ones aside.
 * Without a `boot_id` it changes nothing, and calls back for each lease that it can read. */
int lease_file_load(const char *runtime_dir, const char *boot_id,
		    int (*callback)(struct lease_file_entry *entry, void *userdata), void *userdata,
		    struct error *error);
/* Removes an unreadable lease, once its device has been dealt with. */
int lease_file_forget_damaged(const char *runtime_dir, const char *id, uint64_t netns_cookie);
