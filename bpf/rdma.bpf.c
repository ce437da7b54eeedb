/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copyright (c) The vfplug authors */

/* Counts what goes wrong in the RDMA core, for the accounts that the daemon has listed. Work
 * requests and completions pass none of these. daemon/kernel/bpf/rdma_probes.c says where each
 * program goes. */
#include <linux/bpf.h>
#include <linux/errno.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "rdma_map.h"

#define RLIMIT_MEMLOCK 8
#define CAP_IPC_LOCK 14
#define RDMACG_RESOURCE_HCA_HANDLE 0

/* The kernel's fields that are read. libbpf finds where the running kernel has them. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct net {
	__u64 net_cookie;
};

struct nsproxy {
	struct net *net_ns;
};

typedef struct {
	__s64 counter;
} atomic64_t;

struct mm_struct {
	atomic64_t pinned_vm;
};

struct rlimit {
	unsigned long rlim_cur;
};

struct signal_struct {
	struct rlimit rlim[16];
};

struct user_namespace {
	int level;
};

struct cred {
	struct {
	} cap_effective;
	struct user_namespace *user_ns;
};

struct task_struct {
	struct task_struct *group_leader;
	struct nsproxy *nsproxy;
	struct mm_struct *mm;
	struct signal_struct *signal;
	struct cred *cred;
};

struct ib_device {
	__u32 index;
};

struct rdma_restrack_entry {
	struct task_struct *task;
};

struct ib_ucontext {
	struct ib_device *device;
	struct rdma_restrack_entry res;
};

struct ib_uverbs_file {
	struct ib_ucontext *ucontext;
};

struct uverbs_attr_bundle {
	struct ib_uverbs_file *ufile;
};

struct ib_uobject {
	struct ib_ucontext *context;
};

/* What each of these points at begins with an ib_uobject. */
struct ib_qp {
	struct ib_uobject *uobject;
};

struct ib_cq {
	struct ib_uobject *uobject;
};

struct ib_srq {
	struct ib_uobject *uobject;
};

struct ib_wq {
	struct ib_uobject *uobject;
};

enum ib_event_type {
	IB_EVENT_CQ_ERR
};

struct ib_event {
	struct ib_device *device;
	union {
		struct ib_qp *qp;
		struct ib_cq *cq;
		struct ib_srq *srq;
		struct ib_wq *wq;
	} element;
	enum ib_event_type event;
};

struct rdma_dev_addr {
	struct net *net;
};

struct rdma_addr {
	struct rdma_dev_addr dev_addr;
};

struct rdma_route {
	struct rdma_addr addr;
};

struct rdma_cm_id {
	struct rdma_route route;
};

struct rdma_id_private {
	struct rdma_cm_id id;
};

enum rdma_cm_event_type {
	RDMA_CM_EVENT_ADDR_RESOLVED
};

struct rdma_cm_event {
	enum rdma_cm_event_type event;
};

#pragma clang attribute pop

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, RDMA_ACCOUNTS_MAX);
	__type(key, struct rdma_account);
	__type(value, struct rdma_counts);
} counts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct rdma_call);
} calls SEC(".maps");

const volatile __u64 page_size = 4096;

#define COUNT(counter) __sync_fetch_and_add(&(counter), 1)

/* What a function returned, which follows its arguments. From Linux 5.17 the kernel says where that
 * is, so the function may gain arguments. */
#define RESULT(context, argument_count)                                                  \
	({                                                                               \
		__u64 returned = 0;                                                      \
		if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_func_ret)) \
			bpf_get_func_ret(context, &returned);                            \
		else                                                                     \
			returned = *(volatile __u64 *)&(context)[argument_count];        \
		returned;                                                                \
	})

static __always_inline struct rdma_counts *counts_of(__u64 netns_cookie, __u32 device)
{
	const struct rdma_account account = { .netns_cookie = netns_cookie, .device = device };

	return bpf_map_lookup_elem(&counts, &account);
}

/* Every registration comes by here, so it reads directly, which is faster than BPF_CORE_READ. */
static __always_inline struct rdma_counts *counts_of_caller(struct task_struct *task,
							    struct ib_device *device)
{
	const __u64 cookie = task->nsproxy->net_ns->net_cookie;

	return cookie && device ? counts_of(cookie, device->index) : 0;
}

static __always_inline int begin_registration(void)
{
	struct rdma_call *call = bpf_task_storage_get(&calls, bpf_get_current_task_btf(), 0,
						      BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (call)
		*call = (struct rdma_call){ .begun_nsec = bpf_ktime_get_ns() };
	return 0;
}

static __always_inline void count_failure(struct rdma_counts *own, int result, int over_memlock)
{
	if (over_memlock)
		COUNT(own->failures[RDMA_CAUSE_MEMLOCK]);
	else if (result == -EAGAIN)
		COUNT(own->failures[RDMA_CAUSE_RDMA_MAX]);
	else if (result == -ENOMEM)
		COUNT(own->failures[RDMA_CAUSE_NO_MEMORY]);
	else if (result == -EFAULT)
		COUNT(own->failures[RDMA_CAUSE_BAD_ADDRESS]);
	else if (result == -EINVAL)
		COUNT(own->failures[RDMA_CAUSE_INVALID]);
	else if (result == -EOPNOTSUPP)
		COUNT(own->failures[RDMA_CAUSE_UNSUPPORTED]);
	else
		COUNT(own->failures[RDMA_CAUSE_OTHER]);
}

static __always_inline void count_duration(struct rdma_counts *own, __u64 nsec)
{
	__u64 end = RDMA_DURATION_FIRST_NSEC, index = 0;

	for (; index < RDMA_DURATION_CLASSES - 1 && nsec > end; index++)
		end *= 10;
	COUNT(own->registrations[index]);
	__sync_fetch_and_add(&own->registration_nsec, nsec);
}

static __always_inline int end_registration(struct uverbs_attr_bundle *attributes, int result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct rdma_counts *own = counts_of_caller(task, attributes->ufile->ucontext->device);
	struct rdma_call *call;

	if (!own)
		return 0;
	call = bpf_task_storage_get(&calls, task, 0, 0);
	if (result < 0)
		count_failure(own, result, call && call->over_memlock);
	else if (call)
		count_duration(own, bpf_ktime_get_ns() - call->begun_nsec);
	return 0;
}

/* A program can go on one function only. */
#define REGISTRATION(name)                                                            \
	SEC("fentry") int vfplug_##name##_in(void *context __attribute__((unused)))   \
	{                                                                             \
		return begin_registration();                                          \
	}                                                                             \
	SEC("fexit") int vfplug_##name##_out(__u64 *context)                          \
	{                                                                             \
		return end_registration((void *)context[0], (int)RESULT(context, 1)); \
	}

REGISTRATION(mr)
REGISTRATION(mr2)
REGISTRATION(dma)

static __always_inline int may_lock_any(struct task_struct *task)
{
	struct cred *credentials = BPF_CORE_READ(task, cred);
	__u64 capabilities = 0;

	bpf_core_read(&capabilities, sizeof(capabilities), &credentials->cap_effective);
	return capabilities >> CAP_IPC_LOCK & 1 && BPF_CORE_READ(credentials, user_ns, level) == 0;
}

/* The kernel has taken the pages off the process's count again. */
static __always_inline int is_over_memlock(struct task_struct *task, __u64 address, __u64 size)
{
	const __u64 pages = (address % page_size + size + page_size - 1) / page_size;
	const __u64 limit = BPF_CORE_READ(task, signal, rlim[RLIMIT_MEMLOCK].rlim_cur) / page_size;

	return BPF_CORE_READ(task, mm, pinned_vm.counter) + pages > limit && !may_lock_any(task);
}

/* Drivers pin their queues through this too. A limit of zero gives EPERM. */
SEC("fexit")
int vfplug_memlock(__u64 *context)
{
	const long result = RESULT(context, 4);
	struct task_struct *task;
	struct rdma_counts *own;
	struct rdma_call *call;

	if (result != -EPERM && result != -ENOMEM)
		return 0;
	task = bpf_get_current_task_btf();
	own = counts_of_caller(task, (void *)context[0]);
	if (!own || (result == -ENOMEM && !is_over_memlock(task, context[1], context[2])))
		return 0;
	COUNT(own->refusals[RDMA_LIMIT_MEMLOCK]);
	call = bpf_task_storage_get(&calls, task, 0, 0);
	if (call)
		call->over_memlock = 1;
	return 0;
}

SEC("fexit")
int vfplug_rdma_max(__u64 *context)
{
	struct rdma_counts *own;

	if ((int)RESULT(context, 3) != -EAGAIN)
		return 0;
	own = counts_of_caller(bpf_get_current_task_btf(), (void *)context[1]);
	if (own && (__u32)context[2] == RDMACG_RESOURCE_HCA_HANDLE)
		COUNT(own->refusals[RDMA_LIMIT_HANDLES]);
	else if (own)
		COUNT(own->refusals[RDMA_LIMIT_OBJECTS]);
	return 0;
}

static __always_inline int count_event(struct rdma_counts *own, struct ib_event *event)
{
	const __u64 type = (__u32)BPF_CORE_READ(event, event);

	if (own && type < RDMA_EVENTS_MAX)
		COUNT(own->async_events[type]);
	return 0;
}

/* The current task is a bystander. A context holds on to the thread that opened it, and if that has
 * ended, its process tells the namespace. */
static __always_inline int count_object_event(struct ib_event *event, struct ib_uobject *object)
{
	struct ib_ucontext *user = BPF_CORE_READ(object, context);
	struct task_struct *opener = BPF_CORE_READ(user, res.task);
	struct nsproxy *namespaces =
		BPF_CORE_READ(opener, nsproxy) ?: BPF_CORE_READ(opener, group_leader, nsproxy);
	const __u64 cookie = BPF_CORE_READ(namespaces, net_ns, net_cookie);

	return cookie ? count_event(counts_of(cookie, BPF_CORE_READ(user, device, index)), event)
		      : 0;
}

#define OBJECT_EVENTS(kind)                                                                    \
	SEC("fentry") int vfplug_##kind(__u64 *context)                                        \
	{                                                                                      \
		struct ib_event *event = (void *)context[0];                                   \
                                                                                               \
		return count_object_event(event, BPF_CORE_READ(event, element.kind, uobject)); \
	}

OBJECT_EVENTS(qp)
OBJECT_EVENTS(cq)
OBJECT_EVENTS(srq)
OBJECT_EVENTS(wq)

SEC("fentry")
int vfplug_port(__u64 *context)
{
	struct ib_event *event = (void *)context[0];

	return count_event(counts_of(RDMA_NO_NAMESPACE, BPF_CORE_READ(event, device, index)),
			   event);
}

static __always_inline int count_cm_event(struct rdma_cm_id *id, __u64 type)
{
	struct rdma_counts *own =
		counts_of(BPF_CORE_READ(id, route.addr.dev_addr.net, net_cookie), RDMA_NO_DEVICE);

	if (own && type < RDMA_EVENTS_MAX)
		COUNT(own->cm_events[type]);
	return 0;
}

SEC("tp_btf")
int vfplug_cm(__u64 *context)
{
	struct rdma_id_private *private = (void *)context[0];
	struct rdma_cm_event *event = (void *)context[1];

	/* Newer verifiers take any argument of a module's tracepoint to be possibly NULL. */
	if (!private || !event)
		return 0;
	return count_cm_event(__builtin_preserve_access_index(&private->id),
			      (__u32)BPF_CORE_READ(event, event));
}

/* These two fail without an event if they can tell at once. */

SEC("fexit")
int vfplug_cm_addr(__u64 *context)
{
	return (int)RESULT(context, 4) ? count_cm_event((void *)context[0], RDMA_CM_ADDR_ERROR) : 0;
}

SEC("fexit")
int vfplug_cm_route(__u64 *context)
{
	return (int)RESULT(context, 2) ? count_cm_event((void *)context[0], RDMA_CM_ROUTE_ERROR)
				       : 0;
}

char licence[] SEC("license") = "Dual BSD/GPL";
