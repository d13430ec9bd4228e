#include <string.h>
#include <unistd.h>

#include "common/findings.h"
#include "kernel/events.h"

static const char site_catalogue[] = SYSCONFDIR "/fabcheck/xid.ini";

enum {
	LINES_PER_SIGN_OF_LIFE = 100000
};

struct file_scan {
	struct scope *scope;
	struct events *events;
};

static const char *catalogue_path(struct scope *scope)
{
	struct setting named = own_setting(scope, "catalogue");

	if (named.text) /* its source is "file:line" */
		return path_from(dir_name(named.source), named.text);
	return access(site_catalogue, F_OK) == 0 ? site_catalogue : NULL;
}

static bool load_catalogue(struct scope *scope, struct catalogue *catalogue, struct error *error)
{
	const char *path = catalogue_path(scope);
	bool done = catalogue_add_builtin(catalogue, error);

	if (done && path) {
		done = may_read(scope, path, NULL)
			       ? catalogue_add_file(catalogue, path, error)
			       : error_set(error, "%s: its file system does not answer", path);
		may_read(scope, NULL, NULL);
	}
	return done;
}

/* A long file may take more than the check's timeout, which is meant for one that hangs. */
static bool take_from_file(void *user, const struct kernel_message *message)
{
	const struct file_scan *scan = user;

	if ((scan->events->lines + 1) % LINES_PER_SIGN_OF_LIFE == 0)
		may_read(scan->scope, scan->scope->kernel_log, NULL);
	return events_take(scan->events, message);
}

static void examine_file(struct scope *scope, struct events *events)
{
	const char *path = scope->kernel_log;
	struct file_scan scan = { scope, events };
	struct error error = { "its file system does not answer" };
	bool done =
		may_read(scope, path, NULL) &&
		kernel_log_read_file(path, (struct kernel_reader){ take_from_file, &scan }, &error);
	size_t reported;

	may_read(scope, NULL, NULL);
	reported = events_report(scope, events);
	if (!done)
		report(scope, result_new(STATUS_ERROR, WHOLE_NODE, "%s", error.text));
	else if (events->unread_line)
		report(scope, result_new(STATUS_ERROR, WHOLE_NODE,
					 "%s:%lld: an Xid stands behind text of an unknown form; "
					 "save the log as dmesg or journalctl -k prints it",
					 path, events->unread_line));
	else if (!events->lines)
		report_skip(scope, WHOLE_NODE, "%s holds no kernel message", path);
	else if (!reported)
		report(scope, result_new(STATUS_PASS, WHOLE_NODE, "no fault in %zu message%s of %s",
					 events->lines, plural(events->lines), path));
}

static void examine_boot(struct scope *scope, struct events *events)
{
	struct error error;
	bool done = kernel_log_read(&scope->node.root,
				    (struct kernel_reader){ events_take, events }, &error);
	size_t reported = events_report(scope, events);

	events_remember(events, scope->memory);
	if (!done)
		report_skip(scope, WHOLE_NODE, "the kernel log cannot be read: %s", error.text);
	else if (!reported)
		report(scope, result_new(STATUS_PASS, WHOLE_NODE, "no fault in the kernel log%s",
					 json_object_get(scope->memory, "cleared")
						 ? " since it was cleared"
						 : ""));
}

static void run(struct scope *scope)
{
	struct catalogue catalogue = { 0 };
	struct events events;
	struct error error;

	if (!load_catalogue(scope, &catalogue, &error)) {
		report(scope, result_new(STATUS_ERROR, "catalogue", "%s", error.text));
		return;
	}
	events = events_recall(&catalogue, scope->kernel_log ? NULL : scope->memory);
	if (scope->kernel_log)
		examine_file(scope, &events);
	else
		examine_boot(scope, &events);
	if (events.is_full)
		report(scope, result_new(STATUS_ERROR, WHOLE_NODE,
					 "the log has more kinds of event than the limit of %d",
					 MAX_EVENTS));
	json_decref(events.serials);
}

static const struct metric_spec metrics[] = {
	{ .name = "messages",
	  .unit = "",
	  .noun = "the count of messages",
	  .help = "a device's messages of one kind, since boot or fabcheck clear",
	  .action = ACTION_NONE,
	  .fix = "read the kernel log" },
	{ 0 },
};

static const struct value_spec settings[] = {
	{ .name = "window",
	  .type = VALUE_SECONDS,
	  .help = "how long a warning lasts, and a failure that a reset cures" },
	{ .name = "catalogue",
	  .type = VALUE_TEXT,
	  .help = "a file that overrides the built-in catalogue, in place of the site's xid.ini" },
	{ 0 },
};

static const struct value_spec conditions[] = {
	{ .name = "event",
	  .type = VALUE_TEXT,
	  .help = "such as xid-94, sxid-12028 or aer-corrected" },
	{ 0 },
};

const struct check xid_check = {
	.schema = { "xid", metrics, settings, conditions },
	.level = LEVEL_PASSIVE,
	.summary = "Xid, SXid, PCIe, machine check and HCA errors in the kernel log",
	.help = "Reads this boot's kernel log, or all of --kernel-log, and gives each device one "
		"verdict from a catalogue that follows NVIDIA's. A job's own Xids are only noted. "
		"A failure is remembered when the log no longer has it, until the driver reports "
		"recovery, the node reboots, or fabcheck clear is run. One that a reset cures also "
		"lapses after `window`.",
	.timeout = 10,
	.run = run,
	.forget = events_forget,
};
