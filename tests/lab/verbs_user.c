/* SPDX-License-Identifier: Apache-2.0 */
/* Uses an RDMA device, rightly or wrongly, as each line of its input says, and keeps what it makes.
 * Each answer is one line: "ok" and any results, or what went wrong. See harness/verbs_user.py. */
#include <arpa/inet.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/text.h"

#define PORT 1
#define MEMORY_SIZE (4 << 20)
#define WRITE_SIZE 64
#define QUEUE_DEPTH 64
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)
#define ACK_TIMEOUT 16 /* 4.096 us * 2^16 = 0.27 s */
#define WORDS_MAX 4

struct user {
	struct ibv_device *device;
	struct ibv_context *context;
	struct ibv_pd *domain;
	char *memory;
	/* The last of each. */
	struct ibv_mr *region;
	struct ibv_cq *completions;
	struct ibv_qp *pair;

	const char *words[WORDS_MAX];
	char results[128];
};

static uint64_t number(const struct user *user, size_t index)
{
	return strtoull(user->words[index], NULL, 10);
}

static uint64_t now_nsec(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Each returns 0 or an errno. */

static int open_device(struct user *user)
{
	struct ibv_context *context = ibv_open_device(user->device);

	if (!context)
		return errno;
	user->context = context;
	user->domain = ibv_alloc_pd(context);
	return user->domain ? 0 : errno;
}

/* BYTES [unmapped | unwritable] */
static int register_memory(struct user *user)
{
	char *start = user->memory + (text_equal(user->words[2], "unmapped") ? MEMORY_SIZE : 0);
	struct ibv_mr *region =
		(ibv_reg_mr)(user->domain, start, number(user, 1),
			     text_equal(user->words[2], "unwritable") ? IBV_ACCESS_REMOTE_WRITE
								      : ACCESS);

	if (!region)
		return errno;
	user->region = region;
	TEXT_FORMAT(user->results, "%" PRIuPTR " %u", (uintptr_t)start, region->rkey);
	return 0;
}

/* COUNT: gives the mean nanoseconds to register one page, and to deregister it. */
static int time_registrations(struct user *user)
{
	const uint64_t first = now_nsec();
	uint64_t total = 0;

	for (uint64_t i = 0; i < number(user, 1); i++) {
		const uint64_t begun = now_nsec();
		struct ibv_mr *region = (ibv_reg_mr)(user->domain, user->memory, 4096, ACCESS);

		total += now_nsec() - begun;
		if (!region)
			return errno;
		ibv_dereg_mr(region);
	}
	TEXT_FORMAT(user->results, "%" PRIu64 " %" PRIu64, total / number(user, 1),
		    (now_nsec() - first - total) / number(user, 1));
	return 0;
}

/* COMPLETIONS: gives the queue pair's number. */
static int make_pair(struct user *user)
{
	struct ibv_qp_init_attr wanted = { .qp_type = IBV_QPT_RC,
					   .cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, 0 } };
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT,
				    .port_num = PORT,
				    .qp_access_flags = IBV_ACCESS_REMOTE_WRITE };

	user->completions = ibv_create_cq(user->context, (int)number(user, 1), NULL, NULL, 0);
	wanted.send_cq = wanted.recv_cq = user->completions;
	user->pair = user->completions ? ibv_create_qp(user->domain, &wanted) : NULL;
	if (!user->pair)
		return errno;
	TEXT_FORMAT(user->results, "%u", user->pair->qp_num);
	return ibv_modify_qp(user->pair, &init,
			     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

/* OWN_GID_INDEX PEER_GID PEER_PAIR */
static int connect_pair(struct user *user)
{
	struct ibv_qp_attr wanted = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = number(user, 3),
		.ah_attr = { .is_global = 1,
			     .port_num = PORT,
			     .grh = { .sgid_index = number(user, 1), .hop_limit = 1 } },
		.timeout = ACK_TIMEOUT,
		.retry_cnt = 3,
	};
	int r = inet_pton(AF_INET6, user->words[2], &wanted.ah_attr.grh.dgid) == 1 ? 0 : EINVAL;

	if (r == 0)
		r = ibv_modify_qp(user->pair, &wanted,
				  IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
					  IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
					  IBV_QP_MIN_RNR_TIMER);
	wanted.qp_state = IBV_QPS_RTS;
	return r
		       ?: ibv_modify_qp(user->pair, &wanted,
					IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
						IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
						IBV_QP_MAX_QP_RD_ATOMIC);
}

/* ADDRESS KEY COUNT: gives the mean nanoseconds, or the status of the write that failed. */
static int write_to_peer(struct user *user)
{
	struct ibv_sge part = { (uintptr_t)user->memory, WRITE_SIZE, user->region->lkey };
	struct ibv_send_wr *bad, request = { .sg_list = &part,
					     .num_sge = 1,
					     .opcode = IBV_WR_RDMA_WRITE,
					     .send_flags = IBV_SEND_SIGNALED,
					     .wr.rdma = { number(user, 1), number(user, 2) } };
	const uint64_t begun = now_nsec();

	for (uint64_t i = 0; i < number(user, 3); i++) {
		const int r = ibv_post_send(user->pair, &request, &bad);
		struct ibv_wc completion;
		int found = 0;

		/* Soft-RoCE needs the CPU to do the write. */
		while (r == 0 && (found = ibv_poll_cq(user->completions, 1, &completion)) == 0)
			sched_yield();
		if (found != 1)
			return r ?: EIO;
		if (completion.status != IBV_WC_SUCCESS) {
			TEXT_COPY(user->results, ibv_wc_status_str(completion.status));
			return EIO;
		}
	}
	TEXT_FORMAT(user->results, "%" PRIu64, (now_nsec() - begun) / number(user, 3));
	return 0;
}

/* COUNT: posts receives, which all complete when the queue pair is put in error. */
static int flush_receives(struct user *user)
{
	struct ibv_recv_wr *bad, request = { 0 };
	int r = 0;

	for (uint64_t i = 0; r == 0 && i < number(user, 1); i++)
		r = ibv_post_recv(user->pair, &request, &bad);
	return r
		       ?: ibv_modify_qp(user->pair,
					&(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR },
					IBV_QP_STATE);
}

static int run_line(struct user *user, char *line)
{
	static const struct {
		const char *name;
		int (*run)(struct user *user);
	} commands[] = {
		{ "open", open_device },	{ "register", register_memory },
		{ "time", time_registrations }, { "pair", make_pair },
		{ "connect", connect_pair },	{ "write", write_to_peer },
		{ "flush", flush_receives },
	};

	for (size_t i = 0; i < WORDS_MAX; i++)
		user->words[i] = strsep(&line, " \n") ?: "";
	user->results[0] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (text_equal(user->words[0], commands[i].name))
			return commands[i].run(user);
	return ENOSYS;
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	/* The second half stays out of reach. */
	struct user user = { .memory = mmap(NULL, 2 * MEMORY_SIZE, PROT_NONE,
					    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) };
	char line[256];

	for (size_t i = 0; argc == 2 && devices && devices[i]; i++)
		if (text_equal(ibv_get_device_name(devices[i]), argv[1]))
			user.device = devices[i];
	if (!user.device || mprotect(user.memory, MEMORY_SIZE, PROT_READ | PROT_WRITE) < 0) {
		fputs("Usage: verbs_user DEVICE, which must exist\n", stderr);
		return EXIT_FAILURE;
	}
	while (fgets(line, sizeof(line), stdin)) {
		const int r = run_line(&user, line);

		printf("%s %s\n", r ? strerrorname_np(r) : "ok", user.results);
		fflush(stdout);
	}
	/* The kernel frees the rest. */
	_exit(EXIT_SUCCESS);
}
