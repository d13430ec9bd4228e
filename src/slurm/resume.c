/* Giving back a node that the hook has drained. */
#include <unistd.h>

#include "slurm/journal.h"
#include "slurm/policy.h"
#include "util/units.h"

/* A healthy run may name the part differently, or not at all: then the whole check must pass. */
static bool has_passed(const struct charge *charge, const struct report *report)
{
	size_t own[STATUS_COUNT] = { 0 };
	size_t all[STATUS_COUNT] = { 0 };

	EACH(result, report->results) {
		if (same(result->check, charge->check)) {
			all[result->status]++;
			own[result->status] += same(valid_utf8(result->subject), charge->subject);
		}
	}
	if (report->level < charge->level || all[STATUS_ERROR] || own[STATUS_FAIL])
		return false;
	if (own[STATUS_PASS] || own[STATUS_WARN])
		return true;
	return !own[STATUS_SKIP] && !all[STATUS_FAIL] && (all[STATUS_PASS] || all[STATUS_WARN]) &&
	       (charge->level == LEVEL_PASSIVE || !all[STATUS_SKIP]);
}

/* NULL if the run counts towards resuming. */
static const char *objection(const struct ledger *ledger, const struct report *report,
			     bool is_shaky)
{
	EACH(charge, ledger->charges)
		if (!has_passed(charge, report))
			return fmt("%s has not passed again on %s", charge->check, charge->subject);
	if (!ledger->charges.count)
		return "what failed is not known";
	return is_shaky ? "a figure passed only at the second try" : NULL;
}

/* NULL if the node can be resumed. */
static const char *obstacle(const struct policy *policy, struct ledger *ledger,
			    const struct node_state *state)
{
	if (!policy->resume_after || !policy->resume_limit)
		return "resuming is turned off; resume it by hand";
	if (policy_gives_up(policy, ledger))
		return fmt("it keeps coming back (resumed %zu time%s in %s); resume it by hand",
			   ledger->resumes.count, plural(ledger->resumes.count),
			   format_value(policy->resume_window / 3600, "h"));
	if (ledger->passes < policy->resume_after)
		return fmt("%ld of %ld passes in a row", ledger->passes, policy->resume_after);
	EACH(flag, state->flags)
		if (same(*flag, "DOWN") || same(*flag, "FAIL") || starts_with(*flag, "REBOOT"))
			return fmt("it is %s", *flag);
	return policy->is_dry_run ? "dry run: would resume" : NULL;
}

static void review(const struct policy *policy, struct ledger *ledger,
		   const struct node_state *state, const char *objected)
{
	const char *why;
	struct error error;

	ledger->is_confirmed = true;
	ledger->passes = objected ? 0 : ledger->passes + 1;
	why = objected ? objected : obstacle(policy, ledger, state);
	if (why) {
		ledger_save(ledger);
		journal_tell(result_new(STATUS_WARN, "drain", "still drained: %s", why), CAUSE_NODE,
			     fmt("once it is repaired: scontrol update NodeName=%s State=RESUME",
				 policy->controller.node));
	} else if (control_undrain(&policy->controller, &error)) {
		*PUSH(ledger->resumes) = calendar_now();
		ledger_close(ledger);
		journal_tell(result_new(STATUS_PASS, "drain", "resumed; it was drained for: %s",
					state->reason),
			     CAUSE_NODE, NULL);
	} else {
		policy_alert("the resume was not confirmed", &error);
	}
}

void policy_review(const struct policy *policy, const struct report *report, double began,
		   bool is_shaky)
{
	struct ledger ledger = ledger_load(policy->state_folder, policy->controller.node);
	struct node_state state;
	int lock;

	if (!ledger.reason || !policy_open_case(policy, &lock, &ledger, &state))
		return;
	/* Another hook may have seen a failure since this run looked. */
	if (policy_owns(&ledger, &state) &&
	    !(began <= ledger.failed && ledger.failed <= calendar_now()))
		review(policy, &ledger, &state, objection(&ledger, report, is_shaky));
	close(lock);
}
