/* Draining a node, within the cap. */
#include <limits.h>
#include <math.h>
#include <sys/random.h>
#include <unistd.h>

#include "slurm/journal.h"
#include "slurm/policy.h"
#include "util/clock.h"

enum {
	LEAST_CAP = 4,
	DRAIN_TRIES = 3,
};

static const double most_backoff_seconds = 1;

bool cap_parse(const char *text, void *cap, struct error *error)
{
	struct cap *parsed = cap;
	const struct strings number = split(text, "%");
	long count;

	if (number.count != 1 || starts_with(text, "%") ||
	    !parse_count(number.at[0], ends_with(text, "%") ? 100 : INT_MAX, &count))
		return error_set(error, "expected a number of nodes or 0%% to 100%%, not '%s'",
				 excerpt(text, 40));
	*parsed = ends_with(text, "%") ? (struct cap){ count ? LEAST_CAP : 0, (double)count / 100 }
				       : (struct cap){ count, 0 };
	return true;
}

static size_t cap_for(struct cap cap, size_t nodes)
{
	return (size_t)fmax((double)cap.nodes, floor(cap.share * (double)nodes + 1e-9));
}

static const char *reason_for(const struct report *report, bool is_final)
{
	const struct result *first = NULL;
	size_t others = 0;

	EACH(result, report->results) {
		others += first && result_blames_node(result);
		if (!first && result_blames_node(result))
			first = result;
	}
	return fmt(REASON_PREFIX " %s%s%s", first ? journal_brief(first) : "",
		   others ? fmt(" (+%zu more)", others) : "",
		   is_final ? " (keeps failing: resume by hand)" : "");
}

static void record_failures(struct ledger *ledger, const struct report *report)
{
	EACH(result, report->results)
		if (result_blames_node(result))
			ledger_charge(ledger, result, report->level);
	ledger->failed = calendar_now();
	ledger->passes = 0;
	ledger_save(ledger);
}

/* A later hook that does not run the failed check must not end the alert. */
static struct result lasting(struct result alert)
{
	alert.is_consequence = true;
	return alert;
}

/* Returns false. */
static bool alert_cap(const struct policy *policy, struct drain_count count, const char *reason)
{
	journal_tell(
		lasting(result_new(
			STATUS_FAIL, "cap",
			"not drained: the cap of %zu drained nodes of %zu is reached: %s",
			cap_for(policy->cap, count.nodes), count.nodes, reason)),
		CAUSE_SITE,
		"see `sinfo -R` for a common cause, such as a wrong threshold; repair nodes, or "
		"raise [slurm] max-drained");
	return false;
}

static bool has_room(const struct policy *policy, struct drain_count *count, const char *reason)
{
	struct error error;

	if (!control_count(&policy->controller, count, &error))
		return policy_alert("not drained, since drained nodes cannot be counted", &error);
	return count->held < cap_for(policy->cap, count->nodes) ||
	       alert_cap(policy, *count, reason);
}

/*
 * Health checks start everywhere at once, so many nodes can see the same room. Each counts again
 * after its drain and steps back if there are too many: the last to stay has seen all who stayed.
 */
static bool steps_back(const struct policy *policy, struct ledger *ledger)
{
	struct drain_count count;
	struct node_state state;
	struct error error;

	return control_count(&policy->controller, &count, &error) &&
	       count.held > cap_for(policy->cap, count.nodes) &&
	       policy_read_state(policy, &state) && policy_owns(ledger, &state) &&
	       (control_undrain(&policy->controller, &error) ||
		policy_alert("drained beyond the cap", &error));
}

static void back_off(const struct policy *policy)
{
	unsigned char share = 0;

	if (getrandom(&share, sizeof(share), GRND_NONBLOCK) > 0)
		pause_for(fmin(most_backoff_seconds, (policy->controller.deadline - now()) / 3) *
			  share / UCHAR_MAX);
}

/* Whether the node is out of service already. If the drain is the hook's, it starts anew. */
static bool is_taken(struct ledger *ledger, const struct node_state *state,
		     const struct report *report)
{
	if (policy_owns(ledger, state)) {
		ledger->is_confirmed = true;
		record_failures(ledger, report);
		journal_tell(result_new(STATUS_WARN, "drain", "still drained: %s", state->reason),
			     CAUSE_NODE, "repair the node");
		return true;
	}
	if (!strings_have(state->flags, "DRAIN") && !strings_have(state->flags, "DOWN") &&
	    !strings_have(state->flags, "FAIL"))
		return false;
	journal_line(LOG_NOTICE, "left as it is: someone else made it %s: %s",
		     join(state->flags, "+"), state->reason);
	return true;
}

static bool drain(const struct policy *policy, const struct report *report, struct ledger *ledger,
		  struct node_state state)
{
	const char *reason = reason_for(report, policy_gives_up(policy, ledger));
	struct drain_count count;
	struct error error;

	for (int tries = 1; !is_taken(ledger, &state, report); tries++) {
		if (!has_room(policy, &count, reason))
			return false;
		if (policy->is_dry_run) {
			journal_tell(lasting(result_new(STATUS_WARN, "drain",
							"dry run: would drain: %s", reason)),
				     CAUSE_NODE, "drain it by hand, or take out [slurm] dry-run");
			return false;
		}
		/* The record comes first: a drain without one would never be lifted. */
		ledger->reason = reason;
		record_failures(ledger, report);
		if (!control_drain(&policy->controller, reason, &error))
			return policy_alert("the drain was not confirmed", &error);
		if (!steps_back(policy, ledger)) {
			ledger->is_confirmed = true;
			ledger_save(ledger);
			journal_tell(result_new(STATUS_WARN, "drain", "drained: %s", reason),
				     CAUSE_NODE, "repair the node");
			return true;
		}
		journal_line(LOG_NOTICE, "drained and undrained: other nodes took the room");
		ledger_close(ledger);
		if (tries == DRAIN_TRIES)
			return alert_cap(policy, count, reason);
		back_off(policy);
		if (!policy_read_state(policy, &state))
			return false;
	}
	return strings_have(state.flags, "DRAIN");
}

bool policy_drain(const struct policy *policy, const struct report *report)
{
	struct node_state state;
	struct ledger ledger;
	bool is_drained;
	int lock;

	if (!policy_open_case(policy, &lock, &ledger, &state))
		return false;
	is_drained = drain(policy, report, &ledger, state);
	close(lock);
	return is_drained && !policy->is_dry_run;
}

bool policy_requeue(const struct policy *policy, const char *job)
{
	struct error error;

	if (control_requeue(&policy->controller, job, &error)) {
		journal_line(LOG_WARNING, "requeued job %s", job);
		return true;
	}
	journal_line(LOG_WARNING, "failing the prolog of job %s, which was not requeued: %s", job,
		     error.text);
	return false;
}
