/* SPDX-License-Identifier: Apache-2.0 */
#include "base/cpus.h"

#include <ctype.h>
#include <errno.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"

static bool take_number(const char **text, unsigned long *ret)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	*ret = strtoul(*text, &end, 10);
	*text = end;
	return true;
}

int cpus_parse(const char *list, struct cpus *ret)
{
	static const char separators[] = ", \t\n";

	*ret = (struct cpus){ 0 };
	if (strlen(list) > CPUS_LIST_MAX)
		return -EINVAL;
	while (*(list += strspn(list, separators))) {
		unsigned long first, last;

		if (!take_number(&list, &first))
			return -EINVAL;
		last = first;
		if (*list == '-') {
			list++;
			if (!take_number(&list, &last) || last < first)
				return -EINVAL;
		}
		for (unsigned long cpu = first; cpu <= last && cpu < CPUS_MAX; cpu++)
			CPU_SET_S(cpu, sizeof(ret->sets), ret->sets);
	}
	return 0;
}

int cpus_read(const char *path, struct cpus *ret)
{
	CLEANUP(buffer_clear) struct buffer list = { 0 };

	return file_read(path, CPUS_LIST_MAX, &list) ?: cpus_parse(buffer_text(&list), ret);
}

void cpus_format(const struct cpus *cpus, struct buffer *list)
{
	const char *separator = "";

	for (unsigned cpu = 0, left = cpus_count(cpus); left > 0; cpu++) {
		const unsigned first = cpu;

		if (!cpus_have(cpus, cpu))
			continue;
		while (cpus_have(cpus, cpu + 1))
			cpu++;
		buffer_printf(list, "%s%u", separator, first);
		if (cpu > first)
			buffer_printf(list, "-%u", cpu);
		left -= cpu - first + 1;
		separator = ",";
	}
}
