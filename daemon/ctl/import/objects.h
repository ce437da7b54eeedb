/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct import;
struct source_value;

/* Finds the resources and networks in a document, bare or inside Kubernetes objects. */
void import_object(struct import *import, const struct source_value *object);
