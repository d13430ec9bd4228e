#include "result/subjects.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "util/hostlist.h"

static const char digits[] = "0123456789";

/* "0-2,4" from the numbers at an offset in each name. */
static const char *spans(struct strings names, size_t offset)
{
	struct strings parts = { 0 };

	for (size_t first = 0, last = 0; first < names.count; first = ++last) {
		const char *from = names.at[first] + offset;
		const char *to;

		while (last + 1 < names.count &&
		       strtoul(names.at[last + 1] + offset, NULL, 10) ==
			       strtoul(names.at[last] + offset, NULL, 10) + 1)
			last++;
		to = names.at[last] + offset;
		*PUSH(parts) =
			fmt("%.*s%s%.*s", (int)strspn(from, digits), from, last > first ? "-" : "",
			    last > first ? (int)strspn(to, digits) : 0, to);
	}
	return join(parts, ",");
}

const char *subject_of_parts(struct strings subjects)
{
	const char *first = subjects.at[0];
	size_t shared = strlen(first);
	bool are_gpus = true;
	const char *tail;

	EACH(name, subjects) {
		while (strncmp(*name, first, shared) != 0)
			shared--;
		are_gpus = are_gpus && starts_with(*name, "GPU ") &&
			   isdigit((unsigned char)(*name)[4]) && ends_with(*name, ")") &&
			   !contains(*name, ") ");
	}
	if (subjects.count > 1 && are_gpus)
		return fmt("GPUs %s", spans(subjects, strlen("GPU ")));
	while (shared > 0 && isdigit((unsigned char)first[shared - 1]))
		shared--;
	tail = first + shared + strspn(first + shared, digits);
	EACH(name, subjects)
		if (subjects.count < 2 || !isdigit((unsigned char)(*name)[shared]) ||
		    !same(*name + shared + strspn(*name + shared, digits), tail))
			return join(subjects, ", ");
	return fmt("%.*s[%s]%s", (int)shared, first, spans(subjects, shared), tail);
}

const char *subject_of_hosts(struct strings names)
{
	return excerpt(hostlist_compress(names), 200);
}
