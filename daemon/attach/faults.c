/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/faults.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>

#include "attach/steps.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#ifdef VFPLUG_FAULTS

#define FAULTS_FILE_MAX 65536
#define PAUSE_MAX_USEC (120 * USEC_PER_SEC)

static bool is_set(const char *runtime_dir, const char *action, const char *point)
{
	CLEANUP(buffer_clear) struct buffer lines = { 0 };
	char path[PATH_MAX], line[128];

	TEXT_FORMAT(path, "%s/faults", runtime_dir);
	TEXT_FORMAT(line, "\n%s %s\n", action, point);
	buffer_add_text(&lines, "\n");
	if (file_read(path, FAULTS_FILE_MAX, &lines) < 0)
		return false;
	buffer_add_text(&lines, "\n");
	return strstr(buffer_text(&lines), line);
}

static void pause_at(const char *runtime_dir, const char *point)
{
	const uint64_t deadline_usec = clock_now_usec() + PAUSE_MAX_USEC;
	char path[PATH_MAX];

	TEXT_FORMAT(path, "%s/paused", runtime_dir);
	file_replace(path, point, 0600, false);
	while (is_set(runtime_dir, "pause", point) && clock_pause_before(deadline_usec))
		continue;
	file_remove(path);
}

int fault_point(const char *runtime_dir, const char *direction, const char *step,
		struct error *error)
{
	char point[64];

	if (!file_exists("%s/faults", runtime_dir))
		return 0;
	TEXT_FORMAT(point, "%s/%s", direction, step);
	if (is_set(runtime_dir, "pause", point))
		pause_at(runtime_dir, point);
	if (is_set(runtime_dir, "kill", point))
		raise(SIGKILL);
	if (is_set(runtime_dir, "fail", point))
		return error_set(error, -EIO, "injected fault at %s", point);
	return is_set(runtime_dir, "skip", point);
}

int fault_points_print(void)
{
	if (!getenv("VFPLUG_LIST_FAULT_POINTS"))
		return 0;
	for (size_t i = 0; i < step_count; i++)
		printf("attach/%s\n", steps[i].step->name);
	puts("attach/end");
	for (size_t i = step_count; i-- > 0;)
		printf("release/%s\n", steps[i].step->name);
	puts("release/close\nrelease/end");
	return 1;
}

#endif
