#include "slurm/policy.h"

#include <unistd.h>

#include "slurm/journal.h"

/* For this long after a request got no answer, the controller may still carry it out. */
static const double late_update_seconds = 600;

static const char controller_fix[] =
	"check slurmctld with `scontrol ping`, and [slurm] bin-dir and conf in fabcheck.conf";

bool policy_alert(const char *outcome, const struct error *error)
{
	journal_tell(result_new(STATUS_ERROR, "controller", "%s: %s", outcome, error->text),
		     CAUSE_SITE, controller_fix);
	return false;
}

bool policy_read_state(const struct policy *policy, struct node_state *state)
{
	struct error error;

	return control_read(&policy->controller, state, &error) ||
	       policy_alert("the node's state cannot be read, so it is left as it is", &error);
}

bool policy_owns(const struct ledger *ledger, const struct node_state *state)
{
	return strings_have(state->flags, "DRAIN") && same(state->reason, ledger->reason);
}

static long recent_resumes(const struct policy *policy, struct ledger *ledger)
{
	size_t kept = 0;

	EACH(time, ledger->resumes)
		if (calendar_now() - *time < policy->resume_window)
			ledger->resumes.at[kept++] = *time;
	ledger->resumes.count = kept;
	return (long)kept;
}

bool policy_gives_up(const struct policy *policy, struct ledger *ledger)
{
	return recent_resumes(policy, ledger) >= (policy->resume_limit ? policy->resume_limit : 1);
}

bool policy_open_case(const struct policy *policy, int *lock, struct ledger *ledger,
		      struct node_state *state)
{
	const char *node = policy->controller.node;
	const struct error busy = { "another hook is waiting for the controller" };

	if (!ledger_lock(policy->state_folder, fmt("drain.%s", node), policy->controller.deadline,
			 lock))
		return policy_alert("the node is left as it is", &busy);
	*ledger = ledger_load(policy->state_folder, node);
	if (!policy_read_state(policy, state)) {
		close(*lock);
		return false;
	}
	if (ledger->reason && !policy_owns(ledger, state) &&
	    (ledger->is_confirmed || calendar_now() - ledger->failed > late_update_seconds)) {
		journal_line(LOG_NOTICE, "someone else has lifted or taken over the drain");
		ledger->resumes.count = 0;
		ledger_close(ledger);
	}
	return true;
}
