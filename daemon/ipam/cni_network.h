/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct addressing;
struct error;

/* Gives addresses that no plugin chose the gateways and routes that the plugin's own would have, as
 * far as its configuration tells. An address outside the configured subnets gets none. */
int cni_network_apply(const char *ipam, struct addressing *addressing, struct error *error);
