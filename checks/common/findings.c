#include "common/findings.h"

struct metric metric_new(const struct scope *scope, const char *name, double value)
{
	const struct metric_spec *spec = schema_metric(&scope->check->schema, name);

	return (struct metric){ .name = name, .unit = spec->unit, .value = value, .nominal = NAN };
}

struct setting own_setting(struct scope *scope, const char *name)
{
	return setting_of(scope, scope->check->schema.name, name, (struct tags){ 0 });
}

void report_skip(struct scope *scope, const char *subject, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report(scope, result_new(STATUS_SKIP, subject, "%s", vfmt(format, args)));
	va_end(args);
}

void report_on(struct scope *scope, const char *key, struct result result)
{
	*PUSH(result.devices) = key;
	report(scope, result);
}

void report_fault(struct scope *scope, const struct device *device)
{
	report(scope, fault_result(device->subject, device->key, &device->fault));
}

const struct result *node_failed_before(const struct scope *scope, const char *checks,
					const char *key)
{
	struct strings names = split(checks, " ");

	EACH(failure, scope->failures)
		if (failure->remedy.cause == CAUSE_NODE && strings_have(failure->devices, key) &&
		    strings_have(names, failure->check))
			return failure;
	return NULL;
}

const char *blocked_text(const struct result *failure)
{
	return fmt("not examined, since it %s %s: %s",
		   failure->status == STATUS_WARN ? "was not ready for" : "failed", failure->check,
		   excerpt(failure->message, 160));
}

void report_blocked(struct scope *scope, const char *subject, const struct result *failure)
{
	report_skip(scope, subject, "%s", blocked_text(failure));
}

const struct metric *preview_worst(struct scope *scope, const char *subject, struct metrics metrics,
				   enum status *status)
{
	const struct metric *worst = NULL;

	*status = STATUS_PASS;
	EACH(metric, metrics) {
		const enum status judged = preview(scope, subject, metric);

		if (judged > *status) {
			*status = judged;
			worst = metric;
		}
	}
	return worst;
}
