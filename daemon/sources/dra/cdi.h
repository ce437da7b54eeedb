/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "config/config.h"
#include "core/source.h"

/* The kubelet prepares a claim once, and a runtime goes on without an NRI plugin that is away. So
 * each claim has this CDI device, whose hook fails unless the daemon vouches for the container. */
#define CDI_DEVICE_KIND DRA_DRIVER "/claim"
#define CDI_DEVICE_NAME "ready"
#define CDI_DEVICE CDI_DEVICE_KIND "=" CDI_DEVICE_NAME

/* Writes its spec, unless that is there. It is never removed, since pods outlive the daemon. */
int cdi_write(const struct source_context *context, const struct config *config,
	      struct error *error);
