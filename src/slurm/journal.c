#include "slurm/journal.h"

#include "util/error.h"

enum {
	MAX_LINE = 900,
	MAX_NAME = 48,
	MAX_MESSAGE = 120,
};

static const int priorities[STATUS_COUNT] = {
	[STATUS_SKIP] = LOG_NOTICE, [STATUS_PASS] = LOG_INFO, [STATUS_WARN] = LOG_WARNING,
	[STATUS_ERROR] = LOG_ERR,   [STATUS_FAIL] = LOG_ERR,
};

static const char *line_prefix;
static struct results told;

void journal_line(int priority, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	syslog(priority, "%s: %s", line_prefix, excerpt(printable(vfmt(format, args)), MAX_LINE));
	va_end(args);
}

static void log_complaint(const char *line)
{
	journal_line(LOG_ERR, "%s", line);
}

void journal_open(const char *prefix)
{
	line_prefix = printable(prefix);
	openlog("fabcheck", LOG_PID, LOG_DAEMON);
	complain_also_to(log_complaint);
}

void journal_tell(struct result result, enum cause cause, const char *fix)
{
	result.check = "slurm";
	if (fix)
		result_remedy(&result, cause, cause == CAUSE_NODE ? ACTION_NONE : ACTION_CONFIGURE,
			      "%s", fix);
	*PUSH(told) = result;
	journal_line(priorities[result.status], "%s", result.message);
}

void journal_note(enum status status, const char *subject, const char *message)
{
	struct result note = result_new(status, subject, "%s", message);

	EACH(result, told)
		if (same(result->subject, subject))
			return;
	note.check = "slurm";
	*PUSH(told) = note;
}

void journal_file(struct report *report)
{
	EACH(result, told) {
		result->host = report->host;
		*PUSH(report->results) = *result;
	}
}

static const char *one_line(const char *text, size_t limit)
{
	return excerpt(join(split(printable(text), " "), " "), limit);
}

const char *journal_brief(const struct result *result)
{
	const bool names_part =
		!same(result->subject, result->check) && !same(result->subject, WHOLE_NODE);

	return trim(fmt("%s: %s%s", one_line(result->check, MAX_NAME),
			names_part ? fmt("%s: ", one_line(result->subject, MAX_NAME)) : "",
			one_line(result->message, MAX_MESSAGE)));
}

void journal_verdict(const struct report *report)
{
	const enum status status = report_status(report);
	const struct result *worst = NULL;
	struct strings counts = { 0 };

	for (enum status each = STATUS_COUNT; each-- > 0;)
		if (report_count(report, each))
			*PUSH(counts) =
				fmt("%zu %s", report_count(report, each), status_names[each]);
	EACH(result, report->results)
		if (result->status > (worst ? worst->status : STATUS_PASS))
			worst = result;
	journal_line(priorities[status], "%s at level %s in %.2f s (%s)%s", status_names[status],
		     level_names[report->level], report->duration, join(counts, ", "),
		     worst ? fmt(": %s", journal_brief(worst)) : "");
}
