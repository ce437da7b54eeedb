/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/top/screen.h"

#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include "base/buffer.h"
#include "base/text.h"
#include "stream.h"

/* The second screen, no cursor and no wrapping; and the reverse. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define ERASE_LINE "\033[2K"
#define ERASE_BELOW "\033[J"

static int put(const char *text)
{
	return fputs(text, stdout) < 0 || fflush(stdout) != 0 ? -errno : 0;
}

static bool is_in_background(void)
{
	const pid_t group = tcgetpgrp(STDOUT_FILENO);

	return group > 0 && group != getpgrp();
}

bool screen_is_available(void)
{
	const char *type = getenv("TERM");

	return isatty(STDOUT_FILENO) && !is_in_background() && !(type && text_equal(type, "dumb"));
}

static int enter(struct screen *screen)
{
	screen->has_keys = tcgetattr(STDIN_FILENO, &screen->modes) == 0;
	if (screen->has_keys) {
		struct termios modes = screen->modes;

		modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
		modes.c_cc[VMIN] = 1;
		modes.c_cc[VTIME] = 0;
		if (tcsetattr(STDIN_FILENO, TCSANOW, &modes) < 0)
			return -errno;
	}
	return put(ENTER);
}

static void leave(const struct screen *screen)
{
	if (screen->has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &screen->modes);
	put(LEAVE);
}

int screen_open(struct screen *screen)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaddset(&signals, numbers[i]);
	screen->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (screen->signal_fd < 0)
		return -errno;
	sigprocmask(SIG_BLOCK, &signals, &screen->old_mask);
	return enter(screen);
}

void screen_close(struct screen *screen)
{
	if (screen->signal_fd < 0)
		return;
	leave(screen);
	fd_close(&screen->signal_fd);
	sigprocmask(SIG_SETMASK, &screen->old_mask, NULL);
}

static struct winsize size_now(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row == 0 || size.ws_col == 0)
		return (struct winsize){ .ws_row = 24, .ws_col = 80 };
	return size;
}

size_t screen_width(void)
{
	return size_now().ws_col;
}

/* The bytes of the line's first characters. */
static size_t fitting(const char *line, size_t characters)
{
	size_t length = 0;

	for (; line[length] && line[length] != '\n'; length++)
		if ((line[length] & 0xc0) != 0x80 && characters-- == 0)
			break;
	return length;
}

int screen_show(const char *text)
{
	CLEANUP(buffer_clear) struct buffer frame = { 0 };
	const struct winsize size = size_now();
	unsigned int row;

	buffer_add_text(&frame, HOME);
	for (row = 0; *text && row < size.ws_row; row++) {
		buffer_add_text(&frame, ERASE_LINE);
		buffer_add(&frame, text, fitting(text, size.ws_col));
		/* A newline in the last row would scroll. */
		if (row + 1 < size.ws_row)
			buffer_add_text(&frame, "\n");
		text += strcspn(text, "\n");
		text += *text == '\n';
	}
	if (row < size.ws_row)
		buffer_add_text(&frame, ERASE_BELOW);
	return frame.failed ? -ENOMEM : put(frame.data);
}

/* The shell gets its terminal back for as long as we are stopped. */
static int suspend(struct screen *screen)
{
	leave(screen);
	do
		raise(SIGSTOP);
	while (is_in_background());
	return enter(screen) ?: SCREEN_REDRAW;
}

static int take_signal(struct screen *screen)
{
	struct signalfd_siginfo info;

	if (read(screen->signal_fd, &info, sizeof(info)) < 0)
		return -errno;
	if (info.ssi_signo == SIGTSTP)
		return suspend(screen);
	return info.ssi_signo == SIGWINCH ? SCREEN_REDRAW : SCREEN_QUIT;
}

static int take_keys(void)
{
	char keys[64];
	const ssize_t length = read(STDIN_FILENO, keys, sizeof(keys));

	if (length <= 0 || memchr(keys, 'q', (size_t)length) || memchr(keys, 'Q', (size_t)length))
		return SCREEN_QUIT;
	return SCREEN_REDRAW;
}

int screen_wait(struct screen *screen, int fd, uint64_t deadline_msec)
{
	struct pollfd entries[] = {
		{ .fd = screen->signal_fd, .events = POLLIN },
		{ .fd = screen->has_keys ? STDIN_FILENO : -1, .events = POLLIN },
		{ .fd = fd, .events = POLLIN },
	};

	while (poll(entries, ARRAY_SIZE(entries), stream_left_msec(deadline_msec)) < 0)
		if (errno != EINTR)
			return -errno;
	if (entries[0].revents)
		return take_signal(screen);
	if (entries[1].revents)
		return take_keys();
	return entries[2].revents ? SCREEN_READABLE : SCREEN_TIME_UP;
}
