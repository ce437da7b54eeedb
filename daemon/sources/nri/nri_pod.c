/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/nri/nri_pod.h"

#include <limits.h>
#include <strings.h>
#include <sys/stat.h>

#include "sources/nri/nri.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "core/core.h"
#include "kernel/ns/process.h"

static pid_t pid_of(const Nri__Pod *pod)
{
	return pod->pid <= INT32_MAX ? (pid_t)pod->pid : 0;
}

/* NULL if the list has no network namespace, and empty if it has no path for it. */
static const char *network_path(Nri__Namespace *const *namespaces, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (text_equal(namespaces[i]->type, "network"))
			return namespaces[i]->path;
	return NULL;
}

/* As network_path(). Some sandboxers tell nothing of a pod's namespaces; its containers do. */
static const char *netns_path_of(const Nri__Pod *pod, const Nri__Container *container)
{
	const Nri__LinuxContainer *inner = container ? container->linux_container : NULL;
	const Nri__LinuxPod *outer = pod->linux_pod;

	if (outer && outer->n_namespaces > 0)
		return network_path(outer->namespaces, outer->n_namespaces);
	return (inner ? network_path(inner->namespaces, inner->n_namespaces) : NULL) ?: "";
}

/* By the usual words, as in "kata-qemu" and "runsc-sandbox". */
static bool has_own_kernel(const char *name)
{
	static const char *const words[] = {
		"kata",	       "katacontainers", "qemu",    "clh",
		"firecracker", "krun",		 "libkrun", "vm",
		"vmm",	       "runsc",		 "gvisor",  "hypervisor"
	};

	while (*name) {
		const size_t length = strcspn(name, "-_.0123456789");

		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			if (strlen(words[i]) == length && !strncasecmp(name, words[i], length))
				return true;
		name += length ? length : 1;
	}
	return false;
}

/* Says why the pod can never have a device. That refuses it only if a policy matches.
 * Administrators name the handlers as they like, so the sandbox's program counts too. */
static bool is_unsupported(const Nri__Pod *pod, struct error *why)
{
	char program[PATH_MAX] = "";
	const bool by_handler = has_own_kernel(pod->runtime_handler);

	if (!by_handler && (process_program(pid_of(pod), program, sizeof(program)) < 0 ||
			    !has_own_kernel(basename(program))))
		return false;
	error_write(
		why, 0,
		"%s \"%.128s\" runs the pod on a kernel of its own, which cannot see a device in the pod's network namespace",
		by_handler ? "runtime handler" : "the sandbox's program",
		by_handler ? pod->runtime_handler : basename(program));
	return true;
}

/* The array is the caller's. The texts stay the message's. */
static struct label *borrow_pairs(Nri__Pair *const *pairs, size_t count, struct labels *ret)
{
	struct label *items = calloc(count + 1, sizeof(*items));

	if (!items)
		return NULL;
	for (size_t i = 0; i < count; i++)
		items[i] = (struct label){ pairs[i]->key, pairs[i]->value };
	*ret = (struct labels){ items, count };
	return items;
}

int nri_pod_report(struct core *core, const Nri__Pod *pod, const Nri__Container *container,
		   bool late, struct error *error)
{
	CLEANUP(pointer_free) struct label *label_items = NULL;
	CLEANUP(pointer_free) struct label *annotation_items = NULL;
	const char *netns_path = netns_path_of(pod, container);
	struct labels labels, annotations;
	struct workload *workload;
	struct error unsupported;
	int r;
	struct workload_info info = {
		.source = &nri_source,
		.id = pod->id,
		.namespace = pod->kube_namespace,
		.name = pod->name,
		.pod_uid = pod->uid[0] ? pod->uid : NULL,
		.netns_path = netns_path && netns_path[0] ? netns_path : NULL,
		.pid = pid_of(pod),
		.labels = &labels,
		.annotations = &annotations,
		.late = late,
	};

	if (!pod->id[0] || !netns_path)
		return 0;
	if (is_unsupported(pod, &unsupported))
		info.unsupported = unsupported.message;
	if (!info.netns_path && !info.pid && !info.unsupported)
		return 0;
	label_items = borrow_pairs(pod->labels, pod->n_labels, &labels);
	annotation_items = borrow_pairs(pod->annotations, pod->n_annotations, &annotations);
	if (!label_items || !annotation_items)
		return error_no_memory(error);
	r = core_workload_add(core, &info, &workload, error);
	return r < 0 ? r : workload != NULL;
}

void nri_pod_log(const Nri__Pod *pod, int priority, const struct error *error)
{
	char name[320];

	TEXT_FORMAT(name, "%s/%s", pod->kube_namespace, pod->name);
	log_about(priority, name, NULL, "Cannot take on the pod: %s", error->message);
}

uint64_t nri_pod_created_nsec(const Nri__Pod *pod)
{
	char by_process[32];
	struct stat status;

	TEXT_FORMAT(by_process, "/proc/%d/ns/net", pid_of(pod));
	/* The mount keeps the namespace's inode, and so the time when that was made. */
	if (stat(netns_path_of(pod, NULL) ?: "", &status) < 0 && stat(by_process, &status) < 0)
		return 0;
	return (uint64_t)status.st_ctim.tv_sec * 1000000000 + (uint64_t)status.st_ctim.tv_nsec;
}
