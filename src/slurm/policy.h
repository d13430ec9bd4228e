/* When a node is drained, and when it is given back. All that is done goes to the journal. */
#pragma once

#include "slurm/control.h"
#include "slurm/ledger.h"

/* The most nodes that may be held drained: the larger of the two. */
struct cap {
	long nodes;
	double share;
};

struct policy {
	struct controller controller;
	const char *state_folder;
	bool is_dry_run;
	struct cap cap;
	long resume_after; /* passes in a row; 0 for never */
	long resume_limit; /* within the window */
	double resume_window;
};

/* In policy.c. */

/* Reads the node's state, and raises an alert if it cannot. */
bool policy_read_state(const struct policy *policy, struct node_state *state);
bool policy_owns(const struct ledger *ledger, const struct node_state *state);
/* Whether the node has been resumed as often as it may be. */
bool policy_gives_up(const struct policy *policy, struct ledger *ledger);
/* Tells what came of the controller's failure, and returns false. */
bool policy_alert(const char *outcome, const struct error *error);
/*
 * Hooks of one node take turns from reading its state to recording what they did. If it succeeds,
 * the caller closes the lock.
 */
bool policy_open_case(const struct policy *policy, int *lock, struct ledger *ledger,
		      struct node_state *state);

/* In drain.c. */

/* "10%", which allows at least four nodes, or a number. */
bool cap_parse(const char *text, void *cap, struct error *error);
/* For a report that blames the node. True if the node is known to be drained now, by anyone. */
bool policy_drain(const struct policy *policy, const struct report *report);
/* Takes a job off a drained node. False if only a failing prolog can. */
bool policy_requeue(const struct policy *policy, const char *job);

/* In resume.c. */

/*
 * For a health check that does not blame the node, and began at a time by the calendar. One that
 * needed a second try for some figure `is_shaky`.
 */
void policy_review(const struct policy *policy, const struct report *report, double began,
		   bool is_shaky);
