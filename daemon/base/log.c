/* SPDX-License-Identifier: Apache-2.0 */
#include "base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <time.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"

#define QUEUE_BYTES_MAX ((size_t)1024 * 1024)
#define RECENT_BYTES_MAX ((size_t)64 * 1024)

/* Where the log goes. For base/log.c. */

struct log_entry {
	int priority;
	const char *fields; /* for the journal: lines of KEY=VALUE; may be NULL */
	const char *line;
};

/* Whether stderr is connected to the journal. */
static bool log_sink_is_journal(void)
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
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CLEANUP(pointer_free) struct iovec *parts = NULL;
	size_t count = 0;

	buffer_printf(&text, "MESSAGE=%s\nPRIORITY=%d\n%s", entry->line, entry->priority,
		      entry->fields ?: "");
	if (text.failed)
		return -ENOMEM;
	for (char *at = text.data, *end; (end = strchr(at, '\n')); at = end + 1)
		if (ARRAY_APPEND(parts, count, (struct iovec){ at, (size_t)(end - at) }) < 0)
			return -ENOMEM;
	return sd_journal_sendv(parts, (int)count);
}

static const char *level_prefix(int priority)
{
	if (priority == LOG_ERR)
		return "error: ";
	return priority == LOG_WARNING ? "warning: " : "";
}

static int write_to_stderr(const struct log_entry *entry)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	struct pollfd room = { .fd = STDERR_FILENO, .events = POLLOUT };

	buffer_printf(&text, "%s%s\n", level_prefix(entry->priority), entry->line);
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

/* Blocks for as long as the reader does. What the journal refuses goes to stderr. */
static int log_sink_write(bool journal, const struct log_entry *entry)
{
	return journal && send_to_journal(entry) >= 0 ? 0 : write_to_stderr(entry);
}

struct queued {
	STAILQ_ENTRY(queued) link;
	size_t size;
	struct log_entry entry;
	char texts[];
};

static struct {
	bool journal;
	_Atomic int level;
	bool has_writer; /* a thread; without one, each caller writes, under the lock */
	_Atomic uint64_t dropped;
	uint64_t unreported; /* of those; it belongs to whoever writes */

	pthread_mutex_t lock;
	pthread_cond_t added;
	pthread_cond_t written;
	STAILQ_HEAD(, queued) queue;
	size_t queued_bytes;
	/* Lines refused since the queue was last empty. After one all are, to leave one gap. */
	uint64_t refused;
	bool writing;
	struct buffer recent;
} logger = { .level = LOG_INFO,
	     .lock = PTHREAD_MUTEX_INITIALIZER,
	     .added = PTHREAD_COND_INITIALIZER,
	     .written = PTHREAD_COND_INITIALIZER,
	     .queue = STAILQ_HEAD_INITIALIZER(logger.queue) };

static void report_dropped(void)
{
	char line[80];
	const struct log_entry entry = { .priority = LOG_WARNING, .line = line };

	if (logger.unreported == 0)
		return;
	TEXT_FORMAT(line, "dropped %" PRIu64 " log line%s that could not be written",
		    logger.unreported, logger.unreported == 1 ? "" : "s");
	if (log_sink_write(logger.journal, &entry) == 0)
		logger.unreported = 0;
}

static void write_entry(const struct log_entry *entry)
{
	report_dropped();
	if (log_sink_write(logger.journal, entry) < 0) {
		logger.unreported++;
		logger.dropped++;
	}
}

static _Noreturn void *run_writer(void *userdata)
{
	(void)userdata;
	pthread_mutex_lock(&logger.lock);
	for (;;) {
		struct queued *queued;

		while (STAILQ_EMPTY(&logger.queue) && !logger.refused)
			pthread_cond_wait(&logger.added, &logger.lock);
		queued = STAILQ_FIRST(&logger.queue);
		if (queued) {
			STAILQ_REMOVE_HEAD(&logger.queue, link);
			logger.queued_bytes -= queued->size;
		} else {
			logger.unreported += logger.refused;
			logger.refused = 0;
		}
		logger.writing = true;
		pthread_mutex_unlock(&logger.lock);
		if (queued)
			write_entry(&queued->entry);
		else
			report_dropped();
		free(queued);
		pthread_mutex_lock(&logger.lock);
		logger.writing = false;
		pthread_cond_signal(&logger.written);
	}
}

/* A thread, since sd_journal_sendv() blocks, and O_NONBLOCK on stderr would hold for every process
 * that shares it. A file needs none, and so has each line even if the daemon is killed. */
int log_open(bool debug)
{
	struct stat status;
	sigset_t all, former;
	pthread_t thread;
	int r;

	logger.level = debug ? LOG_DEBUG : LOG_INFO;
	logger.journal = log_sink_is_journal();
	if (fstat(STDERR_FILENO, &status) < 0 || S_ISREG(status.st_mode))
		return 0;
	/* The loop reads its signals from a descriptor, so no thread may take them. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &former);
	r = pthread_create(&thread, NULL, run_writer, NULL);
	pthread_sigmask(SIG_SETMASK, &former, NULL);
	if (r != 0)
		return -r;
	pthread_detach(thread);
	logger.has_writer = true;
	return 0;
}

void log_flush(void)
{
	struct timespec deadline;
	int r = 0;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += 2;
	pthread_mutex_lock(&logger.lock);
	while (r == 0 && (!STAILQ_EMPTY(&logger.queue) || logger.refused || logger.writing))
		r = pthread_cond_clockwait(&logger.written, &logger.lock, CLOCK_MONOTONIC,
					   &deadline);
	pthread_mutex_unlock(&logger.lock);
}

uint64_t log_dropped(void)
{
	return logger.dropped;
}

static struct queued *copy_entry(const struct log_entry *entry)
{
	const char *const texts[] = { entry->fields, entry->line };
	const char *copies[ARRAY_SIZE(texts)] = { 0 };
	size_t size = sizeof(struct queued);
	struct queued *queued;
	char *end;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		size += texts[i] ? strlen(texts[i]) + 1 : 0;
	queued = malloc(size);
	if (!queued)
		return NULL;
	end = queued->texts;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (texts[i]) {
			copies[i] = end;
			end = stpcpy(end, texts[i]) + 1;
		}
	queued->size = size;
	queued->entry = (struct log_entry){ entry->priority, copies[0], copies[1] };
	return queued;
}

static void enqueue(const struct log_entry *entry)
{
	const bool full = logger.refused || logger.queued_bytes >= QUEUE_BYTES_MAX;
	struct queued *queued = full ? NULL : copy_entry(entry);

	if (queued) {
		STAILQ_INSERT_TAIL(&logger.queue, queued, link);
		logger.queued_bytes += queued->size;
	} else {
		logger.refused++;
		logger.dropped++;
	}
	pthread_cond_signal(&logger.added);
}

/* The older half goes at once, so that a line costs no more than its length. */
static void remember(const struct log_entry *entry)
{
	struct buffer *recent = &logger.recent;
	const time_t now = time(NULL);
	char stamp[32] = "";
	struct tm utc;

	if (recent->failed)
		buffer_clear(recent);
	if (recent->length + strlen(entry->line) + 2 * sizeof(stamp) > RECENT_BYTES_MAX) {
		const char *text = buffer_text(recent);
		const char *end = strchr(text + recent->length / 2, '\n');

		if (end)
			buffer_consume(recent, (size_t)(end + 1 - text));
	}
	if (gmtime_r(&now, &utc))
		strftime(stamp, sizeof(stamp), "%FT%TZ", &utc);
	buffer_printf(recent, "%s %s%s\n", stamp, level_prefix(entry->priority), entry->line);
}

void log_recent(struct buffer *lines)
{
	pthread_mutex_lock(&logger.lock);
	buffer_add_text(lines, buffer_text(&logger.recent));
	pthread_mutex_unlock(&logger.lock);
}

void log_add_field(struct buffer *fields, const char *key, const char *value)
{
	buffer_printf(fields, "VFPLUG_%s=", key);
	text_add_printable(fields, value);
	buffer_add_text(fields, "\n");
}

static void add_subject_fields(struct buffer *fields, const char *workload, const char *device)
{
	const char *slash = workload ? strchr(workload, '/') : NULL;
	CLEANUP(pointer_free)
	char *namespace = slash ? strndup(workload, (size_t)(slash - workload)) : NULL;

	if (workload)
		log_add_field(fields, "WORKLOAD", workload);
	if (namespace) {
		log_add_field(fields, "NAMESPACE", namespace);
		log_add_field(fields, "POD", slash + 1);
	}
	if (device)
		log_add_field(fields, "DEVICE", device);
}

void log_record(int priority, const char *workload, const char *device, const char *more_fields,
		const char *message)
{
	CLEANUP(buffer_clear) struct buffer line = { 0 };
	CLEANUP(buffer_clear) struct buffer fields = { 0 };
	const char *const subjects[] = { workload, device };
	struct log_entry entry = { .priority = priority };

	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++)
		if (subjects[i]) {
			text_add_printable(&line, subjects[i]);
			buffer_add_text(&line, ": ");
		}
	text_add_printable(&line, message);
	entry.line = buffer_text(&line);
	if (logger.journal) {
		add_subject_fields(&fields, workload, device);
		buffer_add_text(&fields, more_fields);
		entry.fields = fields.data;
	}
	pthread_mutex_lock(&logger.lock);
	remember(&entry);
	(logger.has_writer ? enqueue : write_entry)(&entry);
	pthread_mutex_unlock(&logger.lock);
}

void log_about(int priority, const char *workload, const char *device, const char *format, ...)
{
	char message[2048];

	if (priority > logger.level)
		return;
	TEXT_FORMAT_ARGUMENTS(message, format);
	log_record(priority, workload, device, "", message);
}

static const struct {
	const char *name;
	int priority;
} levels[] = {
	{ "error", LOG_ERR },
	{ "warning", LOG_WARNING },
	{ "info", LOG_INFO },
	{ "debug", LOG_DEBUG },
};

int log_level_parse(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(levels); i++)
		if (strcasecmp(name, levels[i].name) == 0)
			return levels[i].priority;
	return -EINVAL;
}

const char *log_level_name(void)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(levels) && levels[i].priority < logger.level)
		i++;
	return levels[i].name;
}

void log_set_level(int priority)
{
	char message[64];

	if (atomic_exchange(&logger.level, priority) == priority)
		return;
	TEXT_FORMAT(message, "the log level is now %s", log_level_name());
	log_record(LOG_INFO, NULL, NULL, "", message);
}

bool log_allowed(uint64_t *last_usec)
{
	const uint64_t now = clock_now_usec();

	if (*last_usec && now - *last_usec < 10 * USEC_PER_SEC)
		return false;
	*last_usec = now;
	return true;
}
