/* What the loads share: repeating a round, and replying with figures and findings. */
#pragma once

#include "util/operation.h"

#define WRONG_ARITHMETIC_FIX "replace the GPU: it computes wrong results and reports no error"

enum {
	MAX_FIGURES = 2
};

struct rounds {
	/* Does one round, and gives a value for each name. */
	bool (*run)(double *values, json_t *reply, struct fault *fault);
	const char *names[MAX_FIGURES];
	bool is_long; /* one round is measurement enough */
};

/*
 * Repeats for the request's "seconds", and a little longer while the values have not settled.
 * Replies with their upper quartiles.
 */
bool sustain(struct rounds rounds, const json_t *request, json_t *reply, struct fault *fault);

/* "bit 5", "bits 0, 8 and 63" or "29 bits". */
const char *bits_text(unsigned long long bits);
