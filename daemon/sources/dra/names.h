/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "model/hardware.h"
#include "store/claim_file.h"

/* What Kubernetes knows pools, PFs and devices by. Allocations outlive the daemon, so these never
 * change. */

/* Returned by value. */
struct dns_label {
	char text[KUBE_LABEL_SIZE];
};

/* Of a pool's name or a device's id. Two texts never share one. */
struct dns_label dns_label(const char *text);

struct device_names {
	char pf_id[DEVICE_ID_SIZE]; /* of its PF or HCA, or else its own */
	struct dns_label shared; /* the device that stands for all of its PF's */
	struct dns_label own;
};

struct device_names device_names(const struct hardware *hardware);
bool device_names_fit(const struct device_names *names, const struct grant *grant);
