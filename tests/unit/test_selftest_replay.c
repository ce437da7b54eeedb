/* SPDX-License-Identifier: Apache-2.0 */
/* Replays each report of `vfplugctl selftest` in tests/reports. The recording stands in for the
 * netlink module: today's code must write to the card what was written then, and must make the same
 * of its replies. It may read as often as it likes. */
#include "ctl/selftest/recording.h"
#include "link_reply.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "kernel/link/attributes.h"
#include "kernel/link/link_message.h"
#include "kernel/netlink/netlink.h"

#define FOLDER "tests/reports"
#define REPORT_MAX ((size_t)256 * 1024 * 1024)

/* The calls of one run on the host's socket. */
struct netlink {
	const struct json *messages;
	const struct json *calls;
	const char *step;
	size_t next; /* all before it have been replayed, or passed over */
	size_t writes;
	size_t refusals;
};

static uint64_t now_usec;

uint64_t clock_now_usec(void)
{
	return now_usec;
}

bool clock_pause_before(uint64_t deadline_usec)
{
	now_usec += 20 * USEC_PER_MSEC;
	return now_usec < deadline_usec;
}

static const struct nlmsghdr *decode(const struct netlink *tape, size_t index, const char *key,
				     struct buffer *bytes)
{
	uint32_t number;

	buffer_clear(bytes);
	if (json_get_u32(json_at(tape->calls, index), key, &number) < 0)
		return NULL;
	assert_int_equal(recording_decode(json_text(json_at(tape->messages, number)), bytes), 0);
	return (const void *)bytes->data;
}

static bool is_of_step(const struct netlink *tape, size_t index)
{
	return text_equal(json_get_text(json_at(tape->calls, index), "step"), tape->step);
}

static bool is_write(const struct netlink *tape, size_t index)
{
	CLEANUP(buffer_clear) struct buffer bytes = { 0 };

	return decode(tape, index, "request", &bytes)->nlmsg_type == RTM_SETLINK;
}

static bool asks_the_same(const struct netlink *tape, size_t index, const struct nlmsghdr *request)
{
	CLEANUP(buffer_clear) struct buffer bytes = { 0 };
	const struct nlmsghdr *recorded = decode(tape, index, "request", &bytes);

	return !json_get(json_at(tape->calls, index), "in_workload") &&
	       recorded->nlmsg_type == request->nlmsg_type &&
	       recorded->nlmsg_len == request->nlmsg_len &&
	       memcmp(nlmsg_data(recorded), nlmsg_data(request), nlmsg_datalen(request)) == 0;
}

/* The next such call before the next write, or else for a read the last one. */
static size_t find_call(struct netlink *tape, const struct nlmsghdr *request)
{
	for (size_t i = tape->next; i < json_length(tape->calls) && is_of_step(tape, i); i++) {
		if (asks_the_same(tape, i, request)) {
			tape->next = i + 1;
			return i;
		}
		if (is_write(tape, i))
			break;
	}
	for (size_t i = tape->next; request->nlmsg_type == RTM_GETLINK && i-- > 0;)
		if (asks_the_same(tape, i, request))
			return i;
	fail_msg("%s makes a request that the card has not seen, after call %zu", tape->step,
		 tape->next);
	return 0;
}

int netlink_call(struct netlink *netlink, struct nl_msg *message,
		 int (*reply)(struct nlmsghdr *message, void *userdata), void *userdata,
		 struct error *error)
{
	CLEANUP(buffer_clear) struct buffer bytes = { 0 };
	const size_t index = find_call(netlink, nlmsg_hdr(message));
	uint32_t code = 0;

	assert_int_equal(json_get_u32(json_at(netlink->calls, index), "errno", &code), 0);
	netlink->writes += is_write(netlink, index);
	netlink->refusals += code != 0;
	if (code != 0)
		return error_set(error, -(int)code, "%s", strerror((int)code));
	return decode(netlink, index, "reply", &bytes) ? reply((void *)bytes.data, userdata) : 0;
}

int netlink_call_filtered(struct netlink *netlink, struct nl_msg *message,
			  int (*reply)(struct nlmsghdr *message, void *userdata), void *userdata,
			  struct error *error)
{
	return netlink_call(netlink, message, reply, userdata, error);
}

bool netlink_was_interrupted(const struct netlink *netlink)
{
	(void)netlink;
	return false;
}

int netlink_netns_fd(const struct netlink *netlink)
{
	(void)netlink;
	return -1;
}

/* A report has no calls of ethtool's, which takes a socket of its own. */
int netlink_open(int netns_fd, int protocol, struct netlink **ret)
{
	(void)netns_fd, (void)protocol, (void)ret;
	return -EPROTONOSUPPORT;
}

void netlink_free(struct netlink **netlink)
{
	assert_null(*netlink);
}

/* Goes on to a step's calls. Returns whether it has any. */
static bool seek(struct netlink *tape, const char *step)
{
	tape->step = step;
	for (size_t i = tape->next; i < json_length(tape->calls); i++)
		if (is_of_step(tape, i)) {
			tape->next = i;
			return true;
		}
	return false;
}

static void assert_no_write_is_left(const struct netlink *tape)
{
	for (size_t i = tape->next; i < json_length(tape->calls) && is_of_step(tape, i); i++)
		if (is_write(tape, i))
			fail_msg("%s leaves out the write of call %zu", tape->step, i);
}

/* Whether the attach got past the step that the tape is in. */
static bool went_on(const struct netlink *tape, const struct json *run)
{
	size_t i = tape->next;

	while (i < json_length(tape->calls) && is_of_step(tape, i))
		i++;
	return json_is_true(json_get(run, "attached")) ||
	       text_after(json_get_text(json_at(tape->calls, i), "step") ?: "", "attach/");
}

/* The VF's own link, as the step first read it. */
static int link_of_step(const struct netlink *tape, int pf_ifindex)
{
	CLEANUP(buffer_clear) struct buffer bytes = { 0 };

	for (size_t i = tape->next; i < json_length(tape->calls) && is_of_step(tape, i); i++) {
		const struct ifinfomsg *header = nlmsg_data(decode(tape, i, "request", &bytes));

		if (header->ifi_index != pf_ifindex)
			return header->ifi_index;
	}
	return 0;
}

static void replay_vf(struct netlink *tape, const struct json *run, const struct json *pf)
{
	const struct json *asked = json_get(run, "settings");
	struct vf vf = { .host = tape, .pf_driver = json_get_text(pf, "driver") };
	struct vf_state baseline, now;
	struct vf_settings settings;
	struct error error;
	struct hwaddr mac;
	uint32_t ifindex;

	assert_int_equal(json_get_u32(pf, "ifindex", &ifindex), 0);
	assert_int_equal(json_get_u32(pf, "vf", &vf.index), 0);
	assert_int_equal(vf_settings_from_json(asked, &settings), 0);
	vf.pf_ifindex = (int)ifindex;
	if (!seek(tape, "attach/record"))
		return;
	assert_int_equal(vf_read(&vf, &baseline, &error), 0);
	if (seek(tape, "attach/vf")) {
		const int r = vf_apply(&vf, &settings, &error);

		assert_no_write_is_left(tape);
		assert_int_equal(r == 0, went_on(tape, run));
	}
	if (hwaddr_parse(json_get_text(asked, "mac") ?: "", &mac) == 0 && mac.length &&
	    seek(tape, "attach/mac")) {
		const int r = vf_assign_mac(&vf, link_of_step(tape, vf.pf_ifindex), &mac, &error);

		assert_int_equal(r == 0, went_on(tape, run));
	}
	if (seek(tape, "release/vf")) {
		assert_int_equal(vf_apply(&vf, &baseline.settings, &error), 0);
		assert_no_write_is_left(tape);
	}
	assert_true(seek(tape, "release/record"));
	assert_int_equal(vf_read(&vf, &now, &error), 0);
	assert_memory_equal(now.settings.value, baseline.settings.value,
			    sizeof(now.settings.value));
}

static void parse_replies(const struct json *messages)
{
	for (size_t i = 0; i < json_length(messages); i++) {
		CLEANUP(attributes_free) struct attributes *attributes = NULL;
		CLEANUP(buffer_clear) struct buffer bytes = { 0 };
		CLEANUP(link_clear) struct link link = { 0 };
		const struct nlmsghdr *message;

		assert_int_equal(recording_decode(json_text(json_at(messages, i)), &bytes), 0);
		message = (const void *)bytes.data;
		if (message->nlmsg_type != RTM_NEWLINK)
			continue;
		assert_int_equal(link_parse(message, &link), 0);
		assert_int_equal(attributes_parse(message, &attributes), 0);
		assert_non_null(text_after(link.name, "name"));
	}
}

static struct netlink replay(const char *name)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CLEANUP(json_free) struct json *report = NULL;
	struct json_member run = { 0 };
	struct netlink tape = { 0 };
	uint32_t version = 0;
	char path[512];

	TEXT_FORMAT(path, FOLDER "/%s", name);
	assert_int_equal(file_read(path, REPORT_MAX, &text), 0);
	assert_int_equal(json_parse(text.data, text.length, &report, NULL), 0);
	json_get_u32(report, "version", &version);
	assert_int_equal(version, RECORDING_VERSION);
	tape.messages = json_get(report, "messages");
	parse_replies(tape.messages);
	while (json_next(json_get(report, "runs"), &run)) {
		const struct json *device =
			json_get(json_get(report, "devices"), json_get_text(run.value, "device"));

		print_message("%s: %s\n", name, json_get_text(run.value, "case"));
		tape.calls = json_get(run.value, "calls");
		tape.next = 0;
		if (json_get(device, "pf"))
			replay_vf(&tape, run.value, json_get(device, "pf"));
	}
	return (struct netlink){ .writes = tape.writes, .refusals = tape.refusals };
}

static void test_every_report_replays(void **state)
{
	CLEANUP(strv_clear) struct strv names = { 0 };

	(void)state;
	assert_int_equal(directory_list(FOLDER, &names), 0);
	assert_true(strv_contains(&names, "igb-qemu.json"));
	for (size_t i = 0; i < names.count; i++)
		replay(names.items[i]);
}

static void test_replay_of_igb_has_writes_and_refusals(void **state)
{
	const struct netlink tape = replay("igb-qemu.json");

	(void)state;
	assert_in_range(tape.writes, 40, 1000);
	assert_in_range(tape.refusals, 2, tape.writes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_report_replays),
		cmocka_unit_test(test_replay_of_igb_has_writes_and_refusals),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
