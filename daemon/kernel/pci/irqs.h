/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct error;
struct labels;

/* The CPUs that serve a PCI function's interrupts, as lists under the interrupts' numbers. Only
 * those that the function has at the moment are touched, since numbers pass to other devices. */

/* Appends those that its driver has requested. Most do that only when the link first comes up. */
int irqs_read(const char *address, struct labels *irqs, struct error *error);
/* Gives each one of the listed CPUs, in turn. Passes over those that the kernel manages itself, and
 * fails if that is all of them. */
int irqs_spread(const struct labels *irqs, const char *list, struct error *error);
/* Writes only what differs. Tries all, and returns the first error. */
int irqs_restore(const char *address, const struct labels *irqs, struct error *error);
/* -EUCLEAN: the error names the first that differs. */
int irqs_verify(const char *address, const struct labels *irqs, struct error *error);
