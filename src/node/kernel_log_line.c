/* The stamps and headers that tools put in front of a kernel message. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "node/kernel_log.h"
#include "util/label.h"

enum {
	MAX_BRACKET = 48
};

static const char digits[] = "0123456789";

/* "4,3973,227996636,-;text": priority, sequence number, microseconds and flags. */
static bool parse_record(const char *line, struct kernel_message *message)
{
	long long fields[3];

	for (size_t i = 0; i < COUNT(fields); i++) {
		char *end;

		fields[i] = strtoll(line, &end, 10);
		if (!isdigit((unsigned char)*line) || *end != ',')
			return false;
		line = end + 1;
	}
	line = strchr(line, ';');
	if (line)
		*message = (struct kernel_message){ line + 1, (double)fields[2] / 1e6, fields[1],
						    true };
	return line;
}

static const char *after_date(const char *text, double *time)
{
	static const char *const formats[] = {
		"%Y-%m-%dT%H:%M:%S",    "%Y-%m-%d %H:%M:%S", "%a %b %d %H:%M:%S %Y",
		"%a %Y-%m-%d %H:%M:%S", "%b %d %Y %H:%M:%S", "%b %d %H:%M:%S",
	};

	/* A day's or month's name has three letters, and strptime is slow to say no. */
	if (!isdigit((unsigned char)*text) && strcspn(text, " ") != 3)
		return NULL;
	for (size_t i = 0; i < COUNT(formats); i++) {
		struct tm date = { 0 };
		const char *end = strptime(text, formats[i], &date);

		if (end) {
			*time = (double)timegm(&date);
			return end + strcspn(end, " \t");
		}
	}
	return NULL;
}

/* "[ 12.345678]", "[Mon Sep 14 04:48:45 2026]" in any language, "[  +0.000010]" or "[ T1234]". */
static const char *after_bracket(const char *text, double *time)
{
	const char *inside = text + 1 + strspn(text + 1, " ");
	size_t length = strcspn(inside, "]");
	char *end;
	double seconds = strtod(inside, &end);

	if (!inside[length] || length > MAX_BRACKET || strcspn(inside, digits) >= length)
		return NULL;
	if (isdigit((unsigned char)*inside) && (*end == ']' || starts_with(end, " <")))
		*time = seconds;
	else
		after_date(inside, time);
	return inside + length + 1;
}

/* "<4>" of dmesg -r, or "kern  :warn  : " of dmesg -x. */
static const char *after_priority(const char *text)
{
	static const char decoded[] = "kern  :warn  :";
	size_t length = *text == '<' ? strspn(text + 1, digits) : 0;

	if (length && text[length + 1] == '>')
		return text + length + 2;
	if (starts_with(text, "kern  :") && strcspn(text + 7, ":") == 6 && text[13])
		return text + strlen(decoded);
	return NULL;
}

static const char *after_stamps(const char *text, double *time)
{
	for (;;) {
		const char *next;

		text += strspn(text, " \t");
		next = *text == '[' ? after_bracket(text, time) : after_priority(text);
		if (!next)
			next = after_date(text, time);
		if (!next)
			return text;
		text = next;
	}
}

/* A label, or "kern.log:" of grep. Without a stamp after it, it may as well be a driver's name. */
static const char *after_speaker(const char *text)
{
	const char *end = text + strcspn(text, ": ");

	if (after_label(text) != text)
		return after_label(text);
	return *end == ':' ? end + 1 : text;
}

/* "gpu017 sshd[7]", not "mlx5_core 0000:1a:00.0" */
static bool is_host_and_program(const char *text, const char *colon)
{
	const char *program = text + strcspn(text, " ") + 1;

	return program < colon && program + strcspn(program, ": ") == colon;
}

static const char *word_before(const char *end, const char *text)
{
	while (end > text && !isblank((unsigned char)end[-1]))
		end--;
	return end;
}

bool kernel_line_parse(char *whole, struct kernel_message *message)
{
	const char *line = remove_colours(whole);
	const char *text;
	const char *colon;

	line += strspn(line, " \t");
	if (parse_record(line, message))
		return true;
	message->time = NAN;
	line = after_line_number(line);
	line = *line == '[' ? after_label(line) : line;
	line += strspn(line, " \t");
	text = after_stamps(line, &message->time);
	if (text == line) {
		const char *rest = after_speaker(line);

		rest += strspn(rest, " \t");
		if (parse_record(rest, message))
			return true;
		text = after_stamps(rest, &message->time);
		message->unlabelled = text == rest && rest != line ? rest : NULL;
		text = text == rest ? line : text;
	}
	if (parse_record(text, message))
		return true;
	message->is_stamped = text != line;

	/* In syslog the first colon and space end the name of the program that speaks. */
	colon = strstr(text, ": ");
	if (colon && starts_with(word_before(colon, text), "kernel: "))
		text = after_stamps(colon + 2, &message->time);
	else if (colon && isupper((unsigned char)*line) && !isnan(message->time) &&
		 is_host_and_program(text, colon))
		return false;
	message->text = text;
	return *text;
}
