/* SPDX-License-Identifier: Apache-2.0 */
#include "base/log_sink.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/buffer.h"
#include "base/text.h"

bool log_sink_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char own[64];

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return false;
	TEXT_FORMAT(own, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	return text_equal(stream, own);
}

static int send_to_journal(const struct log_entry *entry)
{
	const char *workload = entry->workload, *device = entry->device;
	const char *slash = workload ? strchr(workload, '/') : NULL;
	struct buffer fields[6] = { 0 };
	struct iovec parts[ARRAY_SIZE(fields)];
	bool failed = false;
	int count = 0, r;

	buffer_printf(&fields[count++], "MESSAGE=%s", entry->line);
	buffer_printf(&fields[count++], "PRIORITY=%d", entry->priority);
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

static int write_to_stderr(const struct log_entry *entry)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	const char *level = entry->priority == LOG_WARNING ? "warning: " : "";
	struct pollfd room = { .fd = STDERR_FILENO, .events = POLLOUT };

	buffer_printf(&text, "%s%s\n", entry->priority == LOG_ERR ? "error: " : level, entry->line);
	if (text.failed)
		return -ENOMEM;
	while (text.length > 0) {
		const ssize_t written = write(STDERR_FILENO, text.data, text.length);

		if (written >= 0)
			buffer_consume(&text, (size_t)written);
		else if (errno == EAGAIN) /* whoever shares stderr has made it non-blocking */
			poll(&room, 1, -1);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

int log_sink_write(bool journal, const struct log_entry *entry)
{
	return journal && send_to_journal(entry) >= 0 ? 0 : write_to_stderr(entry);
}
