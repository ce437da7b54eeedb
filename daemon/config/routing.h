/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct interface;
struct value;

/* Once an interface's map is read: settles which of its default routes are preferred, and warns of
 * routes that will not do what they seem to. */
int config_settle_routing(const struct value *value, struct interface *interface);
