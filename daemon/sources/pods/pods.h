/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/source.h"

/* With sources.api: tells the core the labels of pods and namespaces, and tells the cluster what
 * each pod has, by an annotation and Events. No pod waits for what it writes. */
extern const struct source_type pods_source;
