/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct strv;

/* Applies the engine.hooks_dir of one containers.conf to the folders: it replaces them or, with
 * {append = true}, adds to them. It reads as much TOML as that takes, and passes over the rest. */
int hooks_dir_apply(const char *text, struct strv *folders);
