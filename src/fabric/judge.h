/* The subnet's checks as threshold files know them, and their results held against the limits. */
#pragma once

#include "threshold/thresholds.h"

struct schemas fabric_schemas(void);
bool fabric_has(const char *name);
/* What one of them looks for, in a line. */
const char *fabric_summary(const struct schema *check);
/* Adds a check's results to `judged`. Those that blame no host or switch get `host`. */
void fabric_judge(const struct thresholds *thresholds, const struct schema *check, const char *host,
		  struct results results, struct results *judged);
