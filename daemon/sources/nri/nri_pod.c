/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/nri/nri_pod.h"

#include <strings.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/text.h"
#include "core/core.h"

static bool has_own_network(const Nri__Pod *pod, struct sighting *sighting)
{
	const size_t count = pod->linux_pod ? pod->linux_pod->n_namespaces : 0;

	for (size_t i = 0; i < count; i++) {
		const Nri__Namespace *namespace = pod->linux_pod->namespaces[i];

		if (!text_equal(namespace->type, "network"))
			continue;
		if (namespace->path[0])
			sighting->netns_path = namespace->path;
		return sighting->netns_path || sighting->pid;
	}
	return count == 0 && sighting->pid;
}

/* Administrators name the handlers, so this goes by the usual words, as in "kata-qemu". */
static bool has_own_kernel(const char *handler)
{
	static const char *const words[] = { "kata",	    "katacontainers", "qemu",	 "clh",
					     "firecracker", "krun",	      "libkrun", "vm",
					     "vmm",	    "runsc",	      "gvisor" };

	while (*handler) {
		const size_t length = strcspn(handler, "-_.0123456789");

		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			if (strlen(words[i]) == length && !strncasecmp(handler, words[i], length))
				return true;
		handler += length ? length : 1;
	}
	return false;
}

/* Says why the pod can never have a device. That refuses it only if a policy matches. */
static bool is_unsupported(const Nri__Pod *pod, struct error *why)
{
	if (has_own_kernel(pod->runtime_handler))
		error_write(
			why, 0,
			"runtime handler \"%.128s\" runs the pod on a kernel of its own, which cannot see a device in the pod's network namespace",
			pod->runtime_handler);
	else if (pod->n_labels > LABELS_MAX || pod->n_annotations > LABELS_MAX)
		error_write(why, 0,
			    "the pod has %zu labels and %zu annotations; the limit is %u of each",
			    pod->n_labels, pod->n_annotations, LABELS_MAX);
	else
		return false;
	return true;
}

/* The array is the caller's. The texts stay the message's. */
static struct label *borrow_pairs(Nri__Pair *const *pairs, size_t count, struct labels *ret)
{
	const size_t kept = MIN(count, LABELS_MAX);
	struct label *items = calloc(kept + 1, sizeof(*items));

	if (!items)
		return NULL;
	for (size_t i = 0; i < kept; i++)
		items[i] = (struct label){ pairs[i]->key, pairs[i]->value };
	*ret = (struct labels){ items, kept };
	return items;
}

int nri_pod_report(struct core *core, const Nri__Pod *pod, enum pod_moment moment,
		   struct error *error)
{
	CLEANUP(pointer_free) struct label *label_items = NULL;
	CLEANUP(pointer_free) struct label *annotation_items = NULL;
	struct labels labels, annotations;
	struct error unsupported;
	struct sighting sighting = {
		.source = SOURCE_NRI,
		.id = pod->id,
		.namespace = pod->kube_namespace,
		.name = pod->name,
		.pid = pod->pid <= INT32_MAX ? (pid_t)pod->pid : 0,
		.labels = &labels,
		.annotations = &annotations,
		.refusable = moment == POD_STARTING,
		.late = moment == POD_RUNNING,
	};

	if (!pod->id[0] || !has_own_network(pod, &sighting))
		return 0;
	if (is_unsupported(pod, &unsupported))
		sighting.unsupported = unsupported.message;
	label_items = borrow_pairs(pod->labels, pod->n_labels, &labels);
	annotation_items = borrow_pairs(pod->annotations, pod->n_annotations, &annotations);
	if (!label_items || !annotation_items)
		return error_no_memory(error);
	return core_workload_exists(core, &sighting, error);
}
