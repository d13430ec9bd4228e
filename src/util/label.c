#include "util/label.h"

#include <ctype.h>
#include <string.h>

#include "util/text.h"

static const char digits[] = "0123456789";

char *remove_colours(char *line)
{
	char *end = strchr(line, '\033');

	if (!end)
		return line;
	for (const char *c = end; *c;) {
		const size_t length =
			starts_with(c, "\033[") ? 2 + strspn(c + 2, "0123456789;:?") : 0;

		if (length && isalpha((unsigned char)c[length]))
			c += length + 1;
		else
			*end++ = *c++;
	}
	*end = '\0';
	return line;
}

const char *after_line_number(const char *line)
{
	const char *number = line + strspn(line, " ");
	const char *end = number + strspn(number, digits);

	return end > number && (*end == '\t' || (*end == ':' && end[1] != ' ')) ? end + 1 : line;
}

static const char *after_bracketed(const char *start)
{
	const char *end = start + strcspn(start, "] ");

	if (*end++ != ']')
		return NULL;
	if (starts_with(end, "<stdout>:") || starts_with(end, "<stderr>:"))
		return strchr(end, ':') + 1;
	if (*end == ':')
		return end + 1;
	return *end == ' ' && start + 1 + strspn(start + 1, digits) == end - 1 ? end : NULL;
}

static const char *after_name(const char *start)
{
	const char *end = start;

	while (isalnum((unsigned char)*end) || (*end && strchr("._-", *end)))
		end++;
	return end > start && *end == ':' && (!end[1] || end[1] == ' ') ? end + 1 : NULL;
}

const char *after_label(const char *line)
{
	const char *start = line + strspn(line, " ");
	const char *end = *start == '[' ? after_bracketed(start) : after_name(start);

	return end ? end + (*end == ' ') : line;
}
