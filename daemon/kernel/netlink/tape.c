/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/netlink/tape.h"

#include <linux/rtnetlink.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

/* A driver that never settles is asked for its VF list every 20 ms. */
#define REPLY_BYTES_MAX ((size_t)4 * 1024 * 1024)

static _Thread_local struct tape {
	struct json *calls;
	struct json *call; /* under way, if it is recorded */
	const char *direction;
	const char *step;
	uint64_t sent_usec;
	size_t reply_bytes;
} tape;

void tape_record(struct json *calls)
{
	tape = (struct tape){ .calls = calls };
}

void tape_mark(const char *direction, const char *step)
{
	tape.direction = direction;
	tape.step = step;
}

static void add_message(const char *key, const struct nlmsghdr *message)
{
	CLEANUP(buffer_clear) struct buffer hex = { 0 };

	for (size_t i = 0; i < message->nlmsg_len; i++)
		buffer_printf(&hex, "%02x", ((const uint8_t *)message)[i]);
	if (!hex.failed)
		json_add_text(tape.call, key, hex.data);
}

void tape_add_request(int protocol, bool in_workload, const struct nlmsghdr *request)
{
	const uint16_t type = request->nlmsg_type;
	char step[64] = "locate";

	tape.call = NULL;
	if (!tape.calls || protocol != NETLINK_ROUTE ||
	    !(type == RTM_SETLINK || (type == RTM_GETLINK && !(request->nlmsg_flags & NLM_F_DUMP))))
		return;
	if (tape.step)
		TEXT_FORMAT(step, "%s/%s", tape.direction, tape.step);
	tape.call = json_add_object(tape.calls, NULL);
	json_add_text(tape.call, "step", step);
	json_add_flag(tape.call, "in_workload", in_workload);
	add_message("request", request);
	tape.sent_usec = clock_now_usec();
}

void tape_add_reply(const struct nlmsghdr *reply)
{
	if (!tape.call || tape.reply_bytes > REPLY_BYTES_MAX)
		return;
	tape.reply_bytes += reply->nlmsg_len;
	add_message("reply", reply);
}

void tape_add_result(int result)
{
	if (!tape.call)
		return;
	json_add_i64(tape.call, "errno", -result);
	json_add_u64(tape.call, "usec", clock_now_usec() - tape.sent_usec);
	tape.call = NULL;
}
