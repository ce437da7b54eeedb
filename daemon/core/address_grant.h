/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct attachment;
struct error;
struct lease_op;

/* Gives addresses of the built-in IPAM to an attach that has paused for them. */

/* -EAGAIN: it is to wait for a block, and to be asked again in each pass. */
int address_grant(struct attachment *attachment, struct error *error);
/* The attach has ended. */
void address_grant_finish(struct attachment *attachment, const struct lease_op *op);
