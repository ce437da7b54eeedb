/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "model/paths.h"

/* Where the kubelet listens. Its --root-dir moves pod-resources, but not device-plugins. */

#define KUBELET_REGISTRATION_SOCKET "device-plugins/kubelet.sock"
#define KUBELET_POD_RESOURCES_SOCKET "pod-resources/kubelet.sock"
#define KUBELET_CHECKPOINT "device-plugins/kubelet_internal_checkpoint"

/* Each takes sources.kubelet.dir, and returns the directory below which something listens on that
 * socket: the given one, a constant, or NULL. */
const char *kubelet_find_registration(const char *directory);
const char *kubelet_find_pod_resources(const char *directory);
