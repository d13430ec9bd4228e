#include "gpu/sustain.h"

#include <math.h>

#include "util/clock.h"

enum {
	SETTLED_ROUNDS = 4,
	MAX_NAMED_BITS = 8
};

static const double settled_spread = 0.02;
static const double settling_seconds = 0.03;
/* What else the host does can only slow a round down. */
static const double upper_quartile = 0.75;

static bool has_settled(struct samples values)
{
	double low = INFINITY;
	double high = 0;

	if (values.count < SETTLED_ROUNDS)
		return false;
	for (size_t i = values.count - SETTLED_ROUNDS; i < values.count; i++) {
		low = fmin(low, values.at[i]);
		high = fmax(high, values.at[i]);
	}
	return high - low <= settled_spread * high;
}

bool sustain(struct rounds rounds, const json_t *request, json_t *reply, struct fault *fault)
{
	const double end = now() + fmax(json_get_number(request, "seconds"), 0);
	struct samples samples[MAX_FIGURES] = { 0 };
	bool settled;

	do {
		double values[MAX_FIGURES];

		if (!rounds.run(values, reply, fault))
			return false;
		settled = true;
		for (size_t i = 0; i < MAX_FIGURES && rounds.names[i]; i++) {
			*PUSH(samples[i]) = values[i];
			settled = settled && (rounds.is_long || has_settled(samples[i]));
		}
	} while (now() < end + (settled ? 0 : settling_seconds));
	for (size_t i = 0; i < MAX_FIGURES && rounds.names[i]; i++)
		json_put_number(json_ensure_object(reply, "figures"), rounds.names[i],
				percentile(samples[i], upper_quartile));
	return true;
}

const char *bits_text(unsigned long long bits)
{
	struct strings numbers = { 0 };

	for (int bit = 0; bit < 64; bit++)
		if (bits >> bit & 1)
			*PUSH(numbers) = fmt("%d", bit);
	if (numbers.count > MAX_NAMED_BITS)
		return fmt("%zu bits", numbers.count);
	return fmt("bit%s %s", plural(numbers.count), join_prose(numbers, "and"));
}
