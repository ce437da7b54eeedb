/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct config;
struct core;

/* Reports the named namespaces that the config asks for. Their anchors tell when they are gone. */
void named_netns_scan(struct core *core, const struct config *config);
