/*
 * The result of one collective in one type. `bench` measures its points, and a log
 * of nccl-tests can supply them just as well.
 */
#pragma once

#include "result/sweep.h"

/* One placement's figures. What was not measured or not verified is NAN. */
struct placement {
	double microseconds, algbw, busbw, wrong;
};

/*
 * A pass with no points and no message. `gpus` is like "GPUs 0-7", and `root` is -1 where there is
 * none. The caller adds its host, and its sweep's nominal value and conditions beside the type.
 */
struct result collective_result(const char *name, const char *type, const char *gpus, bool sums,
				long root);
/* Returns the new point. */
struct tags *collective_add_point(struct result *result, size_t bytes, size_t count,
				  struct placement out_of_place, struct placement in_place);
