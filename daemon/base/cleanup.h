/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#define CLEANUP(function) __attribute__((cleanup(function)))
#define PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define TAKE_PTR(pointer)                          \
	({                                         \
		typeof(pointer) taken = (pointer); \
		(pointer) = NULL;                  \
		taken;                             \
	})

#define TAKE_STRUCT(value)                      \
	({                                      \
		typeof(value) taken = (value);  \
		(value) = (typeof(value)){ 0 }; \
		taken;                          \
	})

#define TAKE_FD(fd)               \
	({                        \
		int taken = (fd); \
		(fd) = -1;        \
		taken;            \
	})

/* Takes the address of any pointer that came from malloc(). */
static inline void pointer_free(void *address)
{
	void **pointer = address;

	free(*pointer);
	*pointer = NULL;
}

static inline void fd_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}
