#include "util/version.h"

#include <limits.h>
#include <string.h>

#include "util/text.h"

static const char separators[] = ".-_+";

static int compare_parts(const char *a, const char *b)
{
	long first;
	long second;

	if (parse_count(a, LONG_MAX, &first) && parse_count(b, LONG_MAX, &second))
		return (first > second) - (first < second);
	return strverscmp(lowered(a), lowered(b));
}

/* As far as both go. */
static int compare(struct strings a, struct strings b)
{
	int order = 0;

	for (size_t i = 0; !order && i < a.count && i < b.count; i++)
		order = compare_parts(a.at[i], b.at[i]);
	return order;
}

bool version_before(const char *version, const char *other)
{
	return compare(split(version, separators), split(other, separators)) < 0;
}

bool version_is_of(const char *version, const char *family)
{
	struct strings parts = split(version, separators);
	struct strings wanted = split(family, separators);

	return wanted.count && parts.count >= wanted.count && !compare(parts, wanted);
}

const char *cuda_release_text(int release)
{
	return fmt("%d.%d", release / 1000, release % 1000 / 10);
}

const char *nccl_release_text(int release)
{
	return fmt("%d.%d.%d", release / 10000, release / 100 % 100, release % 100);
}
