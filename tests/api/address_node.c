/* SPDX-License-Identifier: Apache-2.0 */
/* A node without devices, for tests/api/test_addresses_at_scale.py: the daemon's allocator and API
 * client, with lines on stdin in the place of pods.
 *
 *     address_node CONFIG NODE STATE-DIR IPAM-JSON [ADDRESS-IN-USE...]
 *
 * "want N" makes N attaches wait, and each address is printed when it is given. "free ADDRESS" ends
 * a pod. "spare N" and "reclaim SECONDS" stand for a reload. */
#include <signal.h>

#include "api/client.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/jobs.h"
#include "base/loop.h"
#include "base/text.h"
#include "config/config.h"
#include "ipam/builtin.h"
#include "ipam/space.h"
#include "ipam/space_addresses.h"

static struct {
	struct loop *loop;
	struct watch *timer;
	struct space *space;
	struct builtin builtin;
	struct demand demand;
	struct ip_set used;
	struct buffer input;
} node;

static void must(int result)
{
	if (result < 0)
		abort();
}

static void wake(void *userdata, uint64_t delay_usec)
{
	(void)userdata;
	watch_arm_within(node.timer, delay_usec);
}

static void tell_needs(void)
{
	struct space_needs needs = { .demands = &node.demand,
				     .demand_count = 1,
				     .reclaim_usec = node.builtin.reclaim_usec };

	for (size_t i = 0; i < node.used.count; i++)
		if (node.used.items[i].bits)
			must(ip_set_add(&needs.used, node.used.items[i]));
	space_advance(node.space, &needs);
}

static void advance(void *userdata)
{
	struct error error;
	bool in_doubt;
	struct ip ip;

	(void)userdata;
	tell_needs();
	while (node.demand.waiting > 0 &&
	       space_choose(node.space, &node.demand.range, &ip, &in_doubt, &error) == 0) {
		must(ip_set_add(&node.used, chunk_of_ip(&ip)));
		node.demand.waiting--;
		dprintf(STDOUT_FILENO, "%s\n", ip_text(&ip).text);
		tell_needs();
	}
}

static uint32_t number_of(const char *text)
{
	uint64_t number;

	must(text_to_u64(text, 10, UINT32_MAX, &number));
	return (uint32_t)number;
}

static struct chunk address_of(const char *text)
{
	struct ip ip;

	must(ip_parse(text, &ip));
	return chunk_of_ip(&ip);
}

static void obey(const char *line)
{
	const char *argument = strchr(line, ' ') + 1;

	if (text_after(line, "want ")) {
		node.demand.waiting += number_of(argument);
	} else if (text_after(line, "spare ")) {
		node.demand.spare = number_of(argument);
	} else if (text_after(line, "reclaim ")) {
		node.builtin.reclaim_usec = number_of(argument) * USEC_PER_SEC;
	} else {
		const struct chunk chunk = address_of(argument);

		node.used.items[ip_set_find(&node.used, &chunk.base)].bits &= ~chunk.bits;
	}
}

static void on_input(void *userdata, uint32_t events)
{
	char *end;

	(void)events;
	if (buffer_read(&node.input, STDIN_FILENO, 1 << 20) <= 0)
		loop_exit(node.loop);
	while ((end = strchr(buffer_text(&node.input), '\n'))) {
		*end = '\0';
		obey(node.input.data);
		buffer_consume(&node.input, (size_t)(end - node.input.data) + 1);
	}
	wake(userdata, 0);
}

int main(int argc, char **argv)
{
	CLEANUP(config_free) struct config *config = NULL;
	struct space_owner owner = { .wake = wake };
	struct watch *reader = NULL;

	signal(SIGPIPE, SIG_IGN);
	if (argc < 5)
		return EXIT_FAILURE;
	owner.state_dir = argv[3];
	must(config_load(argv[1], argv[2], &config, NULL));
	must(builtin_parse(argv[4], &node.builtin, NULL));
	for (int i = 5; i < argc; i++)
		must(ip_set_add(&node.used, address_of(argv[i])));
	node.demand = (struct demand){ node.builtin.ranges[0], node.builtin.block_size,
				       node.builtin.spare, .spare_is_automatic = true };
	must(loop_new(&node.loop));
	must(jobs_new(node.loop, NULL, NULL, &owner.jobs));
	must(watch_new_timer(node.loop, advance, NULL, &node.timer));
	must(watch_new_fd(node.loop, STDIN_FILENO, EPOLLIN, on_input, NULL, &reader));
	must(api_new(node.loop, argv[2], &owner.api));
	api_configure(owner.api, config);
	must(space_new(&owner, node.builtin.space, &node.space));
	wake(NULL, 0);
	must(loop_run(node.loop));

	jobs_free(&owner.jobs);
	space_free(&node.space);
	api_free(&owner.api);
	watch_free(&reader);
	watch_free(&node.timer);
	loop_free(&node.loop);
	builtin_clear(&node.builtin);
	ip_set_clear(&node.used);
	buffer_clear(&node.input);
	return EXIT_SUCCESS;
}
