/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct interface;
struct value;

/* Fills a zeroed interface. Whether its pool exists is checked once all files are read. */
int config_read_interface(const struct value *value, struct interface *interface);
void config_clear_interface(struct interface *interface);
