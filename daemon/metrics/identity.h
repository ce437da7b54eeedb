/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct attachment;
struct buffer;

/* Appends the labels that every series of an attachment has. */
void identity_labels(const struct attachment *attachment, struct buffer *labels);
