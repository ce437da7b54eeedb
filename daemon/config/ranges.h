/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct draft;
struct error;

/* Warns where host-local would hand out the same addresses on one VLAN under two networks. */
int ranges_warn_of_overlaps(struct draft *draft, struct error *error);
