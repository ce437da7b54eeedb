/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct core;
struct loop;

/* The device plugin, and the client of the pod-resources API. It registers whenever the kubelet's
 * socket is there, and follows the pools of the core's config. */
struct kubelet;

/* `directory` is the kubelet's own, and is copied. */
int kubelet_new(struct loop *loop, struct core *core, const char *directory, struct kubelet **ret);
void kubelet_free(struct kubelet **pointer);
