/* SPDX-License-Identifier: Apache-2.0 */
/* The input as each kind of answer from the API server, and as a kubeconfig. */
#include "api/credentials.h"
#include "api/wire.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

#include "fuzz.h"

static bool has_name(const struct json *object)
{
	return json_get_text(json_get(object, "metadata"), "name");
}

/* A page that is read to its end has the items that the parser finds in the whole text. */
static void read_page(const char *text, size_t size, const struct json *whole)
{
	CLEANUP(wire_page_clear) struct wire_page page = { 0 };
	const char *first = memmem(text, size, "items", 5);
	/* Of two keys with one name, the parser takes the last. */
	const bool comparable = whole && first && !memchr(text, '\\', size) &&
				!memmem(first + 1, size - (size_t)(first + 1 - text), "items", 5);
	const struct json *items = json_get(whole, "items");
	struct json *item = NULL;
	struct error error;
	size_t count = 0;
	int r = wire_page_open(&page, text, size, &error);

	while (r >= 0 && (r = wire_page_next(&page, &item, &error)) > 0) {
		require(has_name(item) && page.version);
		require(!comparable ||
			text_equal(
				json_get_text(json_get(item, "metadata"), "name"),
				json_get_text(json_get(json_at(items, count), "metadata"), "name")
					?: ""));
		count++;
		json_free(&item);
	}
	require(r < 0 || !comparable || count == json_length(items));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(api_credentials_clear) struct api_credentials credentials = { 0 };
	CLEANUP(wire_event_clear) struct wire_event event = { 0 };
	CLEANUP(json_free) struct json *whole = NULL;
	const char *text = (const char *)data;
	struct error error;

	json_parse(text, size, &whole, NULL);
	require(wire_result(404, whole, &error) < 0);
	wire_namespace_is_ending(whole);
	read_page(text, size, whole);
	if (wire_event_parse(&event, text, size, &error) == 0)
		require(event.version && (event.type == WIRE_BOOKMARK || has_name(event.object)));
	if (kubeconfig_parse("/etc/kubeconfig", text, size, &credentials, &error) == 0)
		require(text_after(credentials.server, "https://") &&
			!strpbrk(credentials.server, "@?# \n"));
	return 0;
}
