/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct draft;
struct error;

/* Warns of each label's value that looks forgotten and, where pods are meant, of each key and value
 * that Kubernetes would not take. */
int config_warn_of_labels(struct draft *draft, struct error *error);
