/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/source.h"

/* The device plugin, and the client of the pod-resources API. It registers whenever the kubelet's
 * socket is there, and follows the pools of the core's config. */
extern const struct source_type deviceplugin_source;
