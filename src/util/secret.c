#include "util/secret.h"

#include <string.h>

#include "util/text.h"

enum {
	SHORTEST_TOKEN = 12,
	LONGEST_WORD = 23
};

bool may_be_secret(const char *text)
{
	for (const char *c = text; *c; c += *c != '\0') {
		const size_t length = strcspn(c, " \t,/");

		if (length > LONGEST_WORD || (length >= SHORTEST_TOKEN &&
					      strspn(c, "abcdefghijklmnopqrstuvwxyz_-.") < length))
			return true;
		c += length;
	}
	return contains(text, "://") || contains(text, "@");
}

bool error_withhold(struct error *error, const char *text, const char *plain_reason)
{
	return may_be_secret(text) &&
	       error_set(error, "%s (not shown, since it may be a secret)", plain_reason);
}
