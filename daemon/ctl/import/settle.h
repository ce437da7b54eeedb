/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct import;

/* Orders the pools, joins those of one resource where that selects the very same devices, and
 * leaves out each that would otherwise get devices that it did not have. */
void import_settle_pools(struct import *import);
