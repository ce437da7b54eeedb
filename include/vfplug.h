/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* What the daemon, vfplugctl and the hook agree on. docs/control.md has the messages. */

#define VFPLUG_VERSION "0.2.0"

#define VFPLUG_CONFIG_FILE "/etc/vfplug/vfplug.yaml"
#define VFPLUG_RUNTIME_DIR "/run/vfplug"
#define VFPLUG_STATE_DIR "/var/lib/vfplug"
#define VFPLUG_BPF_DIR "/sys/fs/bpf/vfplug"

#define VFPLUG_CONTROL_SOCKET "control.sock"
#define VFPLUG_METRICS_SOCKET "metrics.sock"

/* The label keys that some policy requires, one to a line, for a hook that gets no answer. It is
 * in the runtime directory, and in the state directory for the time between boot and start-up. */
#define VFPLUG_LABEL_KEYS_FILE "label-keys"
/* An empty file beside it, there while some policy admits the local namespace. */
#define VFPLUG_LOCAL_POLICIES_FILE "local-policies"

#define VFPLUG_PROTOCOL_VERSION 1
#define VFPLUG_MESSAGE_MAX (4U * 1024 * 1024)
#define VFPLUG_CONNECTIONS_MAX 256U
#define VFPLUG_INTERFACES_MAX 64U
#define VFPLUG_DEVICES_MAX 4096U

/* Workloads outside Kubernetes are in this namespace. */
#define VFPLUG_LOCAL_NAMESPACE "_local"
/* Set by the named-namespace source alone. */
#define VFPLUG_NETNS_LABEL "vfplug.io/netns"

/* In which a pod asks for networks, as it does of Multus. */
#define VFPLUG_NETWORKS_ANNOTATION "k8s.v1.cni.cncf.io/networks"
/* In which it names policies to the chained CNI plugin. */
#define VFPLUG_POLICIES_ANNOTATION "vfplug.io/policies"

/* Put on a container together with its variables and device nodes. */
#define VFPLUG_RECEIPT_ANNOTATION "vfplug.io/receipt"

#define VFPLUG_EXIT_USAGE 2
