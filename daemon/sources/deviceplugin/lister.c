/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/lister.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/call.h"
#include "kube/sockets.h"
#include "sources/deviceplugin/pod_list.h"
#include "sources/deviceplugin/slots.h"

/* The kubelet tells nobody when it frees a slot. */
#define POLL_USEC (5 * USEC_PER_SEC)
#define RETRY_USEC (500 * USEC_PER_MSEC)
/* It allows all of its clients together 100 calls a second. */
#define GAP_USEC (25 * USEC_PER_MSEC)
/* A kubelet that starts answers before it has got its pods from the API server. */
#define WARM_UP_USEC (15 * USEC_PER_SEC)

struct lister {
	struct loop *loop;
	struct slots *slots;
	const char *directory;
	char path[PATH_MAX];
	struct timespec socket_made;
	uint64_t warm_usec;
	struct watch *timer;
	struct call *call;
	uint64_t asked_usec;
	bool asked_again; /* while the call runs */
	bool answered;
	bool warned;
};

static void finish(struct lister *lister, const char *failure)
{
	if (failure && !lister->warned)
		log_warning("Cannot list the kubelet's pods: %s; retrying", failure);
	else if (!failure && lister->warned)
		log_info("The kubelet lists its pods again");
	lister->warned = failure;
	lister->answered = !failure;
	if (failure)
		slots_list_failed(lister->slots, failure, lister->asked_usec);
	watch_arm(lister->timer, failure ? RETRY_USEC : POLL_USEC);
	if (lister->asked_again)
		lister_ask(lister);
}

static void on_answer(void *userdata, const char *failure, struct grpc_bytes response)
{
	CLEANUP(pod_resources_clear) struct pod_resources list = { 0 };
	struct lister *lister = userdata;
	struct error error;

	call_free(&lister->call);
	if (!failure && pod_list_read(response, &list, &error) < 0)
		failure = error.message;
	if (!failure)
		slots_listed(lister->slots, &list, lister->asked_usec < lister->warm_usec,
			     lister->asked_usec);
	finish(lister, failure);
}

static void notice_restart(struct lister *lister)
{
	struct stat file;

	if (stat(lister->path, &file) < 0)
		return;
	if (lister->socket_made.tv_sec && (file.st_mtim.tv_sec != lister->socket_made.tv_sec ||
					   file.st_mtim.tv_nsec != lister->socket_made.tv_nsec))
		lister->warm_usec = clock_now_usec() + WARM_UP_USEC;
	lister->socket_made = file.st_mtim;
}

static void on_timer(void *userdata)
{
	struct lister *lister = userdata;
	const struct call_target target = { lister->path, POD_LIST_METHOD, on_answer, lister };
	struct error error;
	int r;

	lister->asked_again = false;
	lister->asked_usec = clock_now_usec();
	TEXT_FORMAT(lister->path, "%s/" KUBELET_POD_RESOURCES_SOCKET,
		    kubelet_find_pod_resources(lister->directory) ?: lister->directory);
	r = call_start(lister->loop, &target, NULL, &lister->call);
	if (r < 0) {
		error_errno(&error, r, "cannot connect to %.400s", lister->path);
		finish(lister, error.message);
		return;
	}
	notice_restart(lister);
}

void lister_ask(struct lister *lister)
{
	const uint64_t since_usec = clock_now_usec() - lister->asked_usec;

	if (lister->call)
		lister->asked_again = true;
	else
		watch_arm_within(lister->timer, since_usec < GAP_USEC ? GAP_USEC - since_usec : 0);
}

bool lister_is_answered(const struct lister *lister)
{
	return lister->answered;
}

int lister_new(struct loop *loop, struct slots *slots, const char *directory, struct lister **ret)
{
	CLEANUP(lister_free) struct lister *lister = calloc(1, sizeof(*lister));
	const int r = lister ? watch_new_timer(loop, on_timer, lister, &lister->timer) : -ENOMEM;

	if (r < 0)
		return r;
	lister->loop = loop;
	lister->slots = slots;
	lister->directory = directory;
	*ret = TAKE_PTR(lister);
	return 0;
}

void lister_free(struct lister **lister)
{
	if (!*lister)
		return;
	call_free(&(*lister)->call);
	watch_free(&(*lister)->timer);
	pointer_free(lister);
}
