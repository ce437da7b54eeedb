/* SPDX-License-Identifier: Apache-2.0 */
#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"

static struct {
	bool journal;
	bool debug;
} logger;

void log_open(bool debug)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char own[64];

	logger.debug = debug;
	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return;
	TEXT_FORMAT(own, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	logger.journal = text_equal(stream, own);
}

static int send_to_journal(int priority, const char *workload, const char *device, const char *line)
{
	const char *slash = workload ? strchr(workload, '/') : NULL;
	struct buffer fields[6] = { 0 };
	struct iovec parts[ARRAY_SIZE(fields)];
	bool failed = false;
	int count = 0, r;

	buffer_printf(&fields[count++], "MESSAGE=%s", line);
	buffer_printf(&fields[count++], "PRIORITY=%d", priority);
	if (workload)
		buffer_printf(&fields[count++], "VFPLUG_WORKLOAD=%s", workload);
	if (slash) {
		buffer_printf(&fields[count++], "VFPLUG_NAMESPACE=%.*s", (int)(slash - workload),
			      workload);
		buffer_printf(&fields[count++], "VFPLUG_POD=%s", slash + 1);
	}
	if (device)
		buffer_printf(&fields[count++], "VFPLUG_DEVICE=%s", device);
	for (int i = 0; i < count; i++) {
		parts[i] = (struct iovec){ fields[i].data, fields[i].length };
		failed |= fields[i].failed;
	}
	r = failed ? -ENOMEM : sd_journal_sendv(parts, count);
	for (int i = 0; i < count; i++)
		buffer_clear(&fields[i]);
	return r;
}

void log_about(int priority, const char *workload, const char *device, const char *format, ...)
{
	CLEANUP(buffer_clear) struct buffer line = { 0 };
	const char *const subjects[] = { workload, device };
	const char *level = priority == LOG_WARNING ? "warning: " : "";
	char message[2048];
	va_list arguments;

	if (priority == LOG_DEBUG && !logger.debug)
		return;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++)
		if (subjects[i]) {
			text_add_printable(&line, subjects[i]);
			buffer_add_text(&line, ": ");
		}
	text_add_printable(&line, message);
	if (logger.journal && send_to_journal(priority, workload, device, buffer_text(&line)) >= 0)
		return;
	fprintf(stderr, "%s%s\n", priority == LOG_ERR ? "error: " : level, buffer_text(&line));
}

bool log_allowed(uint64_t *last_usec)
{
	const uint64_t now = clock_now_usec();

	if (*last_usec && now - *last_usec < 10 * USEC_PER_SEC)
		return false;
	*last_usec = now;
	return true;
}
