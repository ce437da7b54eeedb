/* SPDX-License-Identifier: Apache-2.0 */
#include "model/link_options.h"

#include "base/array.h"
#include "base/json.h"

int link_options_copy(const struct link_options *source, struct link_options *target)
{
	int r = 0;

	*target = *source;
	target->neighbours = NULL;
	target->neighbour_count = 0;
	for (size_t i = 0; r == 0 && i < source->neighbour_count; i++)
		r = ARRAY_APPEND(target->neighbours, target->neighbour_count,
				 source->neighbours[i]);
	return r;
}

void link_options_to_json(const struct link_options *options, struct json *settings)
{
	struct json *neighbours =
		options->neighbour_count ? json_add_array(settings, "neighbours") : NULL;

	for (size_t i = 0; i < options->neighbour_count; i++) {
		struct json *item = json_add_object(neighbours, NULL);

		json_add_text(item, "address", ip_text(&options->neighbours[i].ip).text);
		json_add_text(item, "mac", hwaddr_text(&options->neighbours[i].mac).text);
	}
	if (options->vrf.table) {
		struct json *vrf = json_add_object(settings, "vrf");

		json_add_text(vrf, "name", options->vrf.name);
		json_add_u64(vrf, "table", options->vrf.table);
	}
	json_add_flag(settings, "promiscuous", options->promiscuous);
	json_add_flag(settings, "all_multicast", options->all_multicast);
}

static int add_neighbour(const struct json *item, struct link_options *options)
{
	const char *address = json_get_text(item, "address"), *mac = json_get_text(item, "mac");
	struct neighbour neighbour;

	if (!address || !mac || ip_parse(address, &neighbour.ip) < 0 ||
	    hwaddr_parse(mac, &neighbour.mac) < 0)
		return -EINVAL;
	return ARRAY_APPEND(options->neighbours, options->neighbour_count, neighbour);
}

int link_options_from_json(const struct json *settings, struct link_options *target)
{
	const struct json *neighbours = json_get(settings, "neighbours");
	const struct json *vrf = json_get(settings, "vrf");
	int r = 0;

	if (vrf && (JSON_GET_CHARS(vrf, "name", target->vrf.name) < 0 ||
		    !link_name_is_valid(target->vrf.name) ||
		    json_get_u32(vrf, "table", &target->vrf.table) < 0 || !target->vrf.table))
		return -EINVAL;
	target->promiscuous = json_is_true(json_get(settings, "promiscuous"));
	target->all_multicast = json_is_true(json_get(settings, "all_multicast"));
	for (size_t i = 0; r == 0 && i < json_length(neighbours); i++)
		r = add_neighbour(json_at(neighbours, i), target);
	return r;
}

void link_options_clear(struct link_options *options)
{
	free(options->neighbours);
	*options = (struct link_options){ 0 };
}
