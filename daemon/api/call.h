/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct api;

/* Frees the calls that have no owner. */
void calls_abandon(struct api *api);
