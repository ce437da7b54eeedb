/* SPDX-License-Identifier: Apache-2.0 */
#include "bpf_rig.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/file.h"
#include "base/text.h"
#include "drops_map.h"
#include "kernel/bpf/drops.h"
#include "kernel/bpf/drops_reasons.h"

#define ACCOUNT 7
#define FOLDER BPF_DIR "/drops"

static struct drops *load(struct rig *rig)
{
	CLEANUP(reasons_clear) struct reasons reasons = { 0 };
	struct drops *drops = NULL;

	assert_int_equal(reasons_read(KERNEL_BTF_DIR, &reasons), 0);
	if (drops_new(BPF_DIR, &reasons, &drops, &rig->error) < 0)
		fail_msg("%s", rig->error.message);
	return drops;
}

static uint64_t host_cookie(void)
{
	CLEANUP(netns_close) struct netns host = NETNS_NONE;

	assert_int_equal(netns_open("/proc/self/ns/net", &host), 0);
	return host.cookie;
}

static int make_socket(void *userdata)
{
	(void)userdata;
	return socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
}

/* veth delivers within the call, so the drop has happened when it returns. */
static bool knock_with(int fd)
{
	const struct sockaddr_in to = { .sin_family = AF_INET,
					.sin_port = htons(9),
					.sin_addr = { inet_addr("10.0.0.1") } };

	return sendto(fd, "x", 1, 0, (const void *)&to, sizeof(to)) == 1;
}

static void knock(const struct rig *rig, int count)
{
	CLEANUP(fd_close) int fd = netns_run(rig->far_fd, make_socket, NULL);

	while (count-- > 0)
		assert_true(knock_with(fd));
}

static uint64_t counted(const struct drops *drops, uint64_t account, const char *reason)
{
	CLEANUP(drop_counts_clear) struct drop_counts counts = { 0 };
	CLEANUP(reasons_clear) struct reasons reasons = { 0 };

	assert_int_equal(reasons_read(KERNEL_BTF_DIR, &reasons), 0);
	assert_int_equal(drops_read(drops, &counts), 0);
	for (size_t i = drop_counts_find(&counts, account);
	     i < counts.count && counts.items[i].account == account; i++)
		if (text_equal(reasons_name(&reasons, counts.items[i].reason).text, reason))
			return counts.items[i].count;
	return 0;
}

struct flood {
	int fd;
	atomic_bool stop;
	uint64_t sent;
};

static void *run_flood(void *userdata)
{
	struct flood *flood = userdata;

	while (!flood->stop)
		flood->sent += knock_with(flood->fd);
	return NULL;
}

static void test_a_new_program_takes_over_under_a_flood(void **state)
{
	const size_t descriptors = rig_descriptor_count();
	const uint64_t takeovers = 5;
	struct rig *rig = *state;
	struct drops *drops = load(rig);
	struct flood flood = { .fd = netns_run(rig->far_fd, make_socket, NULL) };
	pthread_t thread;

	assert_int_equal(drops_watch(drops, ACCOUNT, host_cookie(), DEV_INDEX), 0);
	assert_int_equal(pthread_create(&thread, NULL, run_flood, &flood), 0);
	for (uint64_t i = 0; i < takeovers; i++) {
		drops_free(&drops);
		drops = load(rig);
	}
	flood.stop = true;
	pthread_join(thread, NULL);

	/* The turn can change between the two programs' looks at one drop. */
	assert_true(flood.sent > takeovers);
	assert_in_range(counted(drops, ACCOUNT, "NO_SOCKET"), flood.sent, flood.sent + takeovers);
	shell("test $(ls " FOLDER " | grep -c program) = 1");
	drops_free(&drops);
	close(flood.fd);
	assert_int_equal(rig_descriptor_count(), descriptors);
}

static void test_an_account_follows_its_link_and_a_link_its_last_account(void **state)
{
	CLEANUP(drops_free) struct drops *drops = load(*state);

	assert_int_equal(drops_watch(drops, ACCOUNT, host_cookie(), DEV_INDEX), 0);
	knock(*state, 2);
	assert_int_equal(drops_watch(drops, ACCOUNT, host_cookie(), DEV_INDEX + 1), 0);
	knock(*state, 10);
	assert_int_equal(drops_watch(drops, ACCOUNT, host_cookie(), DEV_INDEX), 0);
	knock(*state, 1);
	assert_int_equal(counted(drops, ACCOUNT, "NO_SOCKET"), 3);

	assert_int_equal(drops_watch(drops, ACCOUNT + 1, host_cookie(), DEV_INDEX), 0);
	assert_int_equal(drops_forget(drops, ACCOUNT), 0);
	knock(*state, 4);
	assert_int_equal(counted(drops, ACCOUNT, "NO_SOCKET"), 0);
	assert_int_equal(counted(drops, ACCOUNT + 1, "NO_SOCKET"), 4);
}

static void test_thousands_of_accounts_are_swept(void **state)
{
	CLEANUP(drops_free) struct drops *drops = load(*state);
	uint64_t kept[] = { 4000, ACCOUNT };

	for (uint64_t account = 1; account <= 4096; account++)
		assert_int_equal(drops_watch(drops, account,
					     account == ACCOUNT ? host_cookie() : ~account,
					     DEV_INDEX),
				 0);
	knock(*state, 3);
	assert_int_equal(drops_retain(drops, kept, ARRAY_SIZE(kept)), 0);
	assert_int_equal(counted(drops, ACCOUNT, "NO_SOCKET"), 3);
	assert_int_equal(drops_forget(drops, ACCOUNT), 0);
	assert_true(file_exists(FOLDER));
	assert_int_equal(drops_forget(drops, 4000), 0);
	assert_false(file_exists(FOLDER));
}

static void test_a_reason_that_finds_no_room_counts_as_other(void **state)
{
	CLEANUP(drops_free) struct drops *drops = load(*state);
	CLEANUP(fd_close) int fd = -1;
	struct drops_cause filler = { .account = ACCOUNT + 1 };
	const uint64_t one = 1;

	assert_int_equal(drops_watch(drops, ACCOUNT, host_cookie(), DEV_INDEX), 0);
	fd = bpf_obj_get(FOLDER "/counts");
	while (bpf_map_update_elem(fd, &filler, &one, BPF_NOEXIST) == 0)
		filler.reason++;
	assert_int_equal(filler.reason, DROPS_COUNTS_MAX - 1);
	knock(*state, 5);
	assert_int_equal(counted(drops, ACCOUNT, "OTHER"), 5);
}

static void test_damaged_pins_are_made_anew(void **state)
{
	const char *const lease_error[] = {
		"rm program-*",
		"rm turn",
		"rm counts && bpftool map create $PWD/counts type array key 4 value 8 entries 1 name other",
	};

	for (size_t i = 0; i < ARRAY_SIZE(lease_error); i++) {
		CLEANUP(drops_free) struct drops *drops = load(*state);

		assert_int_equal(drops_watch(drops, i + 1, host_cookie(), DEV_INDEX), 0);
		drops_free(&drops);
		shell("cd %s && %s", FOLDER, lease_error[i]);
		drops = load(*state);
		assert_int_equal(drops_watch(drops, i + 1, host_cookie(), DEV_INDEX), 0);
		drops_free(&drops);
		knock(*state, 2);
		drops = load(*state);
		assert_int_equal(counted(drops, i + 1, "NO_SOCKET"), 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_a_new_program_takes_over_under_a_flood),
		RIG_TEST(test_an_account_follows_its_link_and_a_link_its_last_account),
		RIG_TEST(test_thousands_of_accounts_are_swept),
		RIG_TEST(test_a_reason_that_finds_no_room_counts_as_other),
		RIG_TEST(test_damaged_pins_are_made_anew),
	};

	return cmocka_run_group_tests(tests, rig_need_sandbox, NULL);
}
