/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <errno.h>

#include "base/cleanup.h"

#define ERROR_MAX 1024

/* The whole cause of a failure, in words for the operator. It goes beside a negative errno. */
struct error {
	char message[ERROR_MAX];
};

/* Each of these evaluates to `code`, and accepts a NULL error. */
#define error_set(error, code, ...) ERROR_WITH(code, error_write(error, 0, __VA_ARGS__))
/* Appends ": " and the text of the errno. */
#define error_errno(error, code, ...) ERROR_WITH(code, error_write(error, error_code, __VA_ARGS__))
/* Puts the text and ": " before the message that is there. */
#define error_prefix(error, code, ...) ERROR_WITH(code, error_prepend(error, __VA_ARGS__))
#define error_no_memory(error) error_set(error, -ENOMEM, "out of memory")

/* A macro, so that the compilers' flow analysis sees that a failure stays one. */
#define ERROR_WITH(code, call)                                         \
	({                                                             \
		const int error_code __attribute__((unused)) = (code); \
		call;                                                  \
		error_code;                                            \
	})

void error_write(struct error *error, int code, const char *format, ...) PRINTF(3, 4);
void error_prepend(struct error *error, const char *format, ...) PRINTF(2, 3);
