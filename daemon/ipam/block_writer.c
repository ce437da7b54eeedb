/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/block_writer.h"

#include "api/api.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "ipam/block_lease.h"

#define IN_FLIGHT_MAX 4
#define TIMEOUT_USEC (10 * USEC_PER_SEC)
#define ECHO_USEC (10 * USEC_PER_SEC)

struct block_write {
	struct block_writer *writer;
	struct prefix prefix;
	enum block_verb verb;
	uint64_t stamp;
	uint64_t changed_usec; /* of the Lease that it was for */
	struct api_call *call;
	unsigned failures;
	uint64_t due_usec;
	bool wanted;
};

struct pass {
	struct block_writer *writer;
	uint64_t now_usec;
	unsigned in_flight;
	bool unseen;
};

static void on_reply(void *userdata, const struct api_reply *reply)
{
	struct block_write *write = userdata;
	struct block_writer *writer = write->writer;
	/* Another write came first, and the watch will show that one. */
	const bool settled = reply->result == 0 || reply->result == -EEXIST ||
			     (reply->result == -ENOENT && write->verb != BLOCK_CREATE);

	write->failures = settled ? 0 : write->failures + 1;
	write->due_usec =
		clock_now_usec() + (settled ? ECHO_USEC : api_backoff_usec(write->failures));
	error_set(&writer->problem, 0, "%s", settled ? "" : reply->message);
	if (!settled && log_allowed(&writer->logged_usec))
		log_warning("address block %s: %s", prefix_text(&write->prefix).text,
			    reply->message);
	api_call_free(&write->call);
	writer->answered(writer->userdata);
}

static void send_write(struct block_write *write, const struct block_lease *lease)
{
	static const enum api_verb verbs[] = { [BLOCK_CREATE] = API_CREATE,
					       [BLOCK_UPDATE] = API_UPDATE,
					       [BLOCK_DELETE] = API_DELETE };
	const struct block_writer *writer = write->writer;
	const struct block_name name = block_lease_name(writer->space, &write->prefix);
	CLEANUP(json_free)
	struct json *body = write->verb == BLOCK_DELETE
				    ? block_lease_delete_options(lease)
				    : block_lease_body(writer->space, api_node_name(writer->api),
						       &write->prefix, write->stamp, lease);
	const struct api_request request = {
		.verb = verbs[write->verb],
		.target = { &api_leases, api_namespace(writer->api),
			    .name = lease ? name.text : NULL },
		.body = body,
		.timeout_usec = TIMEOUT_USEC,
		.callback = on_reply,
		.userdata = write,
	};

	if (!json_is_complete(body) || api_send(writer->api, &request, &write->call) < 0)
		write->due_usec = clock_now_usec() + api_backoff_usec(++write->failures);
}

static struct block_write *write_of(struct block_writer *writer, const struct prefix *prefix)
{
	const size_t index = ARRAY_LOWER_BOUND(writer->count, i,
					       block_order(&writer->writes[i]->prefix, prefix) < 0);
	struct block_write *write;

	if (index < writer->count && block_order(&writer->writes[index]->prefix, prefix) == 0)
		return writer->writes[index];
	write = malloc(sizeof(*write));
	if (!write || !ARRAY_INSERT(writer->writes, writer->count, index)) {
		free(write);
		return NULL;
	}
	*write = (struct block_write){ .writer = writer, .prefix = *prefix };
	writer->writes[index] = write;
	return write;
}

static void want(struct pass *pass, const struct prefix *prefix, enum block_verb verb,
		 uint64_t stamp, const struct block_lease *lease)
{
	struct block_writer *writer = pass->writer;
	struct block_write *write = write_of(writer, prefix);
	const uint64_t changed_usec = lease ? lease->changed_usec : 0;
	bool repeats;

	if (!write)
		return;
	write->wanted = true;
	if (write->call)
		return;
	repeats =
		write->verb == verb && write->stamp == stamp && write->changed_usec == changed_usec;
	if ((!repeats || write->due_usec <= pass->now_usec) && pass->in_flight < IN_FLIGHT_MAX) {
		pass->unseen |= repeats && write->failures == 0;
		write->verb = verb;
		write->stamp = stamp;
		write->changed_usec = changed_usec;
		send_write(write, lease);
		pass->in_flight += write->call != NULL;
	}
	if (!write->call && write->due_usec > pass->now_usec &&
	    (!writer->due_usec || write->due_usec < writer->due_usec))
		writer->due_usec = write->due_usec;
}

bool block_writer_advance(struct block_writer *writer, const struct blocks *blocks, bool may_delete,
			  uint64_t now_usec)
{
	struct pass pass = { .writer = writer, .now_usec = now_usec };

	writer->due_usec = 0;
	for (size_t i = 0; i < writer->count; i++) {
		writer->writes[i]->wanted = false;
		pass.in_flight += writer->writes[i]->call != NULL;
	}
	for (size_t i = 0; i < blocks->own_count; i++) {
		const struct block *block = &blocks->own[i];
		const enum block_verb verb = blocks_write_for(blocks, block);

		if (verb != BLOCK_NO_WRITE && (verb != BLOCK_DELETE || may_delete))
			want(&pass, &block->prefix, verb, block->stamp,
			     blocks_lease(blocks, &block->prefix));
	}
	/* Once such a Lease names this node, it is one that is not known here, and is deleted. */
	for (size_t i = 0; i < blocks->lease_count; i++)
		if (blocks->leases[i].abandoned)
			want(&pass, &blocks->leases[i].prefix, BLOCK_UPDATE, 0, &blocks->leases[i]);
	for (size_t i = writer->count; i-- > 0;)
		if (!writer->writes[i]->wanted && !writer->writes[i]->call) {
			free(writer->writes[i]);
			ARRAY_REMOVE(writer->writes, writer->count, i);
		}
	if (writer->count == 0)
		writer->problem.message[0] = '\0';
	return pass.unseen;
}

void block_writer_clear(struct block_writer *writer)
{
	for (size_t i = 0; i < writer->count; i++) {
		api_call_free(&writer->writes[i]->call);
		free(writer->writes[i]);
	}
	pointer_free(&writer->writes);
	writer->count = 0;
	writer->due_usec = 0;
	writer->problem.message[0] = '\0';
}
