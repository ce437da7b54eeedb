/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct api;

/* After a reload. All start over if the server is another, and else those that wait try now. */
void watches_wake(struct api *api, bool start_over);
