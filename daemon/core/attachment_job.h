/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct device;

/* Starts the job that the device's attachment needs, if any. Its result makes the next state. */
void attachment_advance(struct device *device);
