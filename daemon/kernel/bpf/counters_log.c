/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/bpf/counters_log.h"

#include <bpf/libbpf.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"

PRINTF(2, 0)
static int print(enum libbpf_print_level level, const char *format, va_list arguments)
{
	char *text, *rest, *line;

	/* Its own debug level has a hundred lines for each load. */
	if (level == LIBBPF_DEBUG)
		return 0;
	if (vasprintf(&text, format, arguments) < 0)
		return 0;
	rest = text;
	while ((line = strsep(&rest, "\n")))
		if (line[0])
			log_debug("%s", line);
	free(text);
	return 0;
}

void counters_log_libbpf(void)
{
	libbpf_set_print(print);
}
