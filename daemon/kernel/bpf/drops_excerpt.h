/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct btf;
struct btf_file;

/* Writes, as BTF, the part of the kernel's that a program's relocations need: the structs and
 * members whose names the program's own BTF has, at the kernel's offsets. */
int excerpt_write(struct btf_file *kernel, const struct btf *program, int fd);
