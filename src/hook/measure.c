#include "hook/measure.h"

#include <math.h>

#include "slurm/journal.h"
#include "util/clock.h"

static const double vacancy_poll_seconds = 0.25;

static struct results run_only(const struct plan *whole, struct strings checks, double deadline)
{
	struct strings skipped = { 0 };
	struct report report = { 0 };
	struct plan plan = *whole;
	struct error error;

	plan.catalog = (struct catalog){ 0 };
	EACH(entry, whole->catalog) {
		struct entry *copy = PUSH(plan.catalog);

		*copy = *entry;
		copy->is_quiet = false;
		if (!entry->runs)
			*PUSH(skipped) = entry_name(entry);
	}
	plan.timeout = deadline - now();
	if (plan.timeout > 0 && catalog_choose(&plan.catalog, plan.level, checks, skipped, &error))
		runner_run(&plan, &report);
	json_decref(report.inventory);
	return report.results;
}

static bool has_leftovers(struct results results)
{
	EACH(result, results)
		EACH(metric, result->metrics)
			if (same(metric->name, "leftovers") && metric->value > 0)
				return true;
	return false;
}

void measure_await_vacancy(const struct plan *plan, double deadline)
{
	struct plan passive = *plan;

	passive.level = LEVEL_PASSIVE;
	for (int looks = 0; has_leftovers(run_only(&passive, split("gpu", " "), deadline));
	     looks++) {
		if (!looks)
			journal_line(LOG_NOTICE, "waiting for processes to leave the GPUs");
		pause_for(fmin(vacancy_poll_seconds, fmax(deadline - now(), 0)));
	}
}

/* Errors that were counted have happened, and a second look would miss them. */
static bool is_doubtful(const struct plan *plan, const struct result *result)
{
	struct catalog catalog = plan->catalog;
	const struct entry *entry = catalog_find(&catalog, result->check, &(struct error){ 0 });
	const bool takes_times = entry && (entry->plugin || entry->level > LEVEL_PASSIVE);
	bool has_low_figure = false;

	EACH(metric, result->metrics) {
		enum bound broken;

		if (metric_status(metric, &broken) != STATUS_FAIL)
			continue;
		if (!bound_is_floor(broken) && !(takes_times && *metric->unit))
			return false;
		has_low_figure = true;
	}
	return result_blames_node(result) && has_low_figure && !result->lost;
}

/* Returns whether the failure was confirmed. */
static bool settle(struct result *first, struct results again)
{
	enum status own = STATUS_SKIP;
	enum status all = STATUS_SKIP;
	bool is_named = false;

	EACH(result, again) {
		if (!same(result->check, first->check))
			continue;
		all = result->status > all ? result->status : all;
		if (!same(result->subject, first->subject))
			continue;
		if (result_blames_node(result))
			return true;
		own = result->status > own ? result->status : own;
		is_named = true;
	}
	own = is_named ? own : all;
	first->status = own == STATUS_SKIP || own == STATUS_ERROR ? STATUS_ERROR : STATUS_WARN;
	first->message = fmt("%s; %s", first->message,
			     first->status == STATUS_ERROR ? "it could not be measured again"
							   : "not so when measured again");
	return false;
}

/* The second run can meet a fault that the first did not, such as a wrong bit on another GPU. */
static void add_certain_failures(const struct plan *plan, struct report *report,
				 struct results again)
{
	EACH(result, again)
		if (result_blames_node(result) && !is_doubtful(plan, result) &&
		    catalog_shows(&plan->catalog, result->check))
			*PUSH(report->results) = *result;
}

static bool measure_again(const struct plan *plan, struct report *report, double deadline)
{
	struct strings checks = { 0 };
	struct results again;
	bool is_shaky = false;

	EACH(result, report->results) {
		if (is_doubtful(plan, result))
			strings_add(&checks, result->check);
		else if (result_blames_node(result))
			return false; /* the node is drained whatever the figures say */
	}
	if (!checks.count)
		return false;
	journal_line(LOG_NOTICE, "measuring %s again", join_prose(checks, "and"));
	again = run_only(plan, checks, deadline);
	EACH(result, report->results)
		if (is_doubtful(plan, result) && !settle(result, again))
			is_shaky = true;
	add_certain_failures(plan, report, again);
	return is_shaky;
}

bool measure(const struct plan *plan, struct report *report, double deadline)
{
	struct plan timed = *plan;

	timed.timeout = fmax(deadline - now(), 0);
	catalog_fit(&timed.catalog, timed.timeout);
	runner_run(&timed, report);
	/* Giving way to a job is routine, and no cause for an alert. */
	EACH(result, report->results)
		if (result->gave_way)
			result->status = STATUS_SKIP;
	return measure_again(plan, report, deadline);
}
