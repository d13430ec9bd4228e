/* What follows the tables of `bench`: peak bandwidth and latency side by side, and the verdict. */
#include "output/format.h"
#include "result/sweep.h"

enum {
	NAME_WIDTH = 18,
	CELL_WIDTH = 11
};

static const struct metric *metric_of(const struct result *result, const char *name)
{
	EACH(metric, result->metrics)
		if (result->sweep && same(metric->name, name))
			return metric;
	return NULL;
}

static const char *cell(const struct report *report, const char *check, const char *label,
			const char *name)
{
	EACH(result, report->results)
		if (metric_of(result, name) && same(result->check, check) &&
		    same(result->sweep->label, label))
			return fmt("%.2f%s", metric_of(result, name)->value,
				   result->status > STATUS_PASS ? "!" : " ");
	return "- ";
}

static void write_grid(FILE *out, const struct report *report, const char *name, const char *title)
{
	struct strings checks = { 0 };
	struct strings labels = { 0 };
	const char *unit = NULL;

	EACH(result, report->results) {
		if (!metric_of(result, name))
			continue;
		unit = metric_of(result, name)->unit;
		strings_add(&checks, result->check);
		strings_add(&labels, result->sweep->label);
	}
	if (!unit)
		return;
	fprintf(out, "%s (%s)\n%*s", title, unit, NAME_WIDTH - 1, "");
	EACH(label, labels)
		fprintf(out, "%*s", CELL_WIDTH, *label);
	EACH(check, checks) {
		fprintf(out, "\n  %-*s", NAME_WIDTH - 2, *check);
		EACH(label, labels)
			fprintf(out, "%*s", CELL_WIDTH, cell(report, *check, *label, name));
	}
	fputs("\n\n", out);
}

void write_bench_summary(FILE *out, const struct report *report, bool in_colour)
{
	struct report rest = *report;

	write_grid(out, report, "peak", "Peak bus bandwidth");
	write_grid(out, report, "latency", "Latency at the smallest size");
	rest.sweeps_were_shown = true;
	write_text(out, &rest, in_colour);
}
