/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "store/ipam_record.h"
#include "store/lease.h"

#include "fuzz.h"

/* The input is a lease file or an IPAM IPAM record. What loads must be written in a form that
 * loads, and that is written the same way again: every job works on such a copy. */

/* Loads the text and appends what would be stored. Returns whether it loaded. */
typedef bool rewrite_function(const char *text, size_t length, struct buffer *stored);

static bool rewrite_lease(const char *text, size_t length, struct buffer *stored)
{
	CLEANUP(json_free) struct json *read = NULL;
	CLEANUP(json_free) struct json *written = NULL;
	CLEANUP(lease_free) struct lease *lease = NULL;
	struct error error = { "" };

	if (json_parse(text, length, &read, &error) < 0 ||
	    lease_from_json(read, &lease, &error) < 0) {
		if (!error.message[0])
			abort();
		return false;
	}
	if (strchr(lease->hardware.id, '/') || strchr(lease->token, '/'))
		abort();
	written = lease_to_json(lease);
	return json_format(written, false, stored) == 0;
}

static bool rewrite_ipam_record(const char *text, size_t length, struct buffer *stored)
{
	CLEANUP(json_free) struct json *read = NULL;
	CLEANUP(json_free) struct json *written = NULL;
	CLEANUP(ipam_record_clear) struct ipam_record record = { 0 };

	if (json_parse(text, length, &read, NULL) < 0 || ipam_record_from_json(read, &record) < 0)
		return false;
	written = ipam_record_to_json(&record);
	return json_format(written, false, stored) == 0;
}

static void require_round_trip(rewrite_function *rewrite, const uint8_t *data, size_t size)
{
	CLEANUP(buffer_clear) struct buffer first = { 0 };
	CLEANUP(buffer_clear) struct buffer second = { 0 };

	if (!rewrite((const char *)data, size, &first))
		return;
	if (!rewrite(buffer_text(&first), first.length, &second) ||
	    !text_equal(buffer_text(&first), buffer_text(&second)))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	require_round_trip(rewrite_lease, data, size);
	require_round_trip(rewrite_ipam_record, data, size);
	return 0;
}
