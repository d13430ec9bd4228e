#include "threshold/collective.h"

#include "result/sweep.h"
#include "threshold/judge.h"
#include "threshold/sweep_limits.h"

static void add_peak(struct result *result)
{
	const struct sweep *sweep = result->sweep;
	const struct tags *apart = sweep_highest(sweep, "busbw");
	const struct tags *together = sweep_highest(sweep, "in_place_busbw");
	struct metric peak;

	if (!apart)
		return;
	peak = together && point_value(*together, "in_place_busbw") > point_value(*apart, "busbw")
		       ? sweep_metric(sweep, *together, "in_place_busbw")
		       : sweep_metric(sweep, *apart, "busbw");
	tag_number(&result->details, "peak_size", point_value(peak.conditions, "size"));
	*PUSH(result->metrics) =
		(struct metric){ "peak", peak.unit, peak.value, sweep->nominal, sweep->conditions };
}

static void add_latency(struct result *result)
{
	const struct tags *smallest = sweep_first_from(result->sweep, "time", 1);
	struct metric latency;

	if (!smallest || point_value(*smallest, "size") > SWEEP_SMALL_MESSAGE)
		return;
	latency = sweep_metric(result->sweep, *smallest, "time");
	latency.name = "latency";
	*PUSH(result->metrics) = latency;
}

void collective_judge(const struct thresholds *thresholds, struct result *result)
{
	struct error error = { 0 };

	result->metrics = (struct metrics){ 0 };
	/* One rank has nobody to send to, so its figures say nothing of any link. */
	if (point_value(result->sweep->conditions, "ranks") == 1)
		return;
	sweep_add_metrics(thresholds, result->check, result, "busbw", &error);
	add_peak(result);
	add_latency(result);
	EACH(schema, thresholds->schemas)
		if (same((*schema)->name, result->check))
			judge_result(thresholds, *schema, result);
	result_doubt(result, error.text);
}
