#include "util/intake.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/text.h"

/* A script may start the writer of a named pipe after its reader. */
static const double writer_seconds = 3;
static double deadline = INFINITY;

void intake_limit_wait(double seconds)
{
	deadline = now() + seconds;
}

bool intake_open(struct intake *intake, const char *path, struct error *error)
{
	const int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat info = { 0 };

	if (fd < 0) {
		intake->refusal = errno;
		return error_set(error, "%s: %s", path, strerror(errno));
	}
	fstat(fd, &info);
	*intake = (struct intake){
		.path = path,
		.fd = fd,
		.is_regular = S_ISREG(info.st_mode),
		.is_waited_for = S_ISFIFO(info.st_mode) || (S_ISCHR(info.st_mode) && isatty(fd)),
		.modified = S_ISREG(info.st_mode) ? info.st_mtime : time(NULL),
	};
	return true;
}

void intake_close(struct intake *intake)
{
	if (intake->converter)
		iconv_close(intake->converter);
	close(intake->fd);
}

static bool await(const struct intake *intake, double until)
{
	return poll(&(struct pollfd){ .fd = intake->fd, .events = POLLIN }, 1,
		    milliseconds_until(until)) != 0;
}

static ssize_t fail(const struct intake *intake, const char *why, struct error *error)
{
	error_set(error, "%s: %s", intake->path, why);
	return -1;
}

/* A pipe reads as ended both before its first writer and after its last. poll() tells which. */
static ssize_t read_bytes(struct intake *intake, char *room, size_t size, struct error *error)
{
	bool was_awaited = false;

	for (;;) {
		const ssize_t got = read(intake->fd, room, size);
		const int reason = got < 0 ? errno : 0;

		if (got > 0 || (!got && (intake->has_begun || !intake->is_waited_for))) {
			intake->has_begun = true;
			return got;
		}
		if (!got) {
			if (was_awaited)
				return fail(intake, "nothing writes to this pipe", error);
			intake->has_begun = await(intake, fmin(deadline, now() + writer_seconds));
			was_awaited = true;
		} else if (reason == EAGAIN) {
			if (!intake->is_waited_for)
				return 0;
			if (now() >= deadline)
				return fail(intake, "its writer did not finish in time", error);
			await(intake, deadline);
			was_awaited = false;
		} else if (reason != EINTR && reason != EPIPE) { /* /dev/kmsg has lost records */
			return fail(intake, strerror(reason), error);
		}
	}
}

/* What is left over is the start of a character. */
static ssize_t read_wide(struct intake *intake, char *room, size_t size, struct error *error)
{
	for (char *out = room;;) {
		char *in = intake->wide;
		ssize_t got;

		if (iconv(intake->converter, &in, &intake->wide_bytes, &out, &size) == (size_t)-1 &&
		    errno == EILSEQ)
			return fail(intake, "damaged UTF-16", error);
		memmove(intake->wide, in, intake->wide_bytes);
		if (out > room)
			return out - room;
		got = read_bytes(intake, intake->wide + intake->wide_bytes,
				 sizeof(intake->wide) - intake->wide_bytes, error);
		if (got <= 0)
			return got;
		intake->wide_bytes += (size_t)got;
	}
}

static ssize_t read_first(struct intake *intake, char *room, size_t size, struct error *error)
{
	const size_t mark = strlen(BYTE_ORDER_MARK);
	const size_t most = size < sizeof(intake->wide) ? size : sizeof(intake->wide);
	ssize_t got = read_bytes(intake, room, most, error);

	if (got >= 2 && (!memcmp(room, "\xff\xfe", 2) || !memcmp(room, "\xfe\xff", 2))) {
		iconv_t converter = iconv_open("UTF-8", "UTF-16");

		if ((intptr_t)converter == -1)
			return fail(intake, "UTF-16 cannot be converted here", error);
		intake->converter = converter;
		intake->wide_bytes = (size_t)got;
		memcpy(intake->wide, room, intake->wide_bytes);
		return read_wide(intake, room, size, error);
	}
	if (got < (ssize_t)mark || memcmp(room, BYTE_ORDER_MARK, mark) != 0)
		return got;
	got -= (ssize_t)mark;
	memmove(room, room + mark, (size_t)got);
	return got ? got : read_bytes(intake, room, size, error);
}

ssize_t intake_read(struct intake *intake, char *room, size_t size, struct error *error)
{
	if (!intake->has_begun)
		return read_first(intake, room, size, error);
	return (intake->converter ? read_wide : read_bytes)(intake, room, size, error);
}
