/* The verdict on a result of result/collective.h. */
#pragma once

#include "threshold/thresholds.h"

/* Takes the metrics busbw, peak and latency from the points, anew, and applies the limits. */
void collective_judge(const struct thresholds *thresholds, struct result *result);
