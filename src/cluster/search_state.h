/* What the files of a search share. Callers need only search.h. */
#pragma once

#include "cluster/search.h"

enum way {
	WAY_OUT,
	WAY_IN,
	WAY_COUNT
};

/* An end, or a switch's uplinks, in one direction. */
struct part {
	bool is_cleared, is_blamed;
	/* Of the bad trials on which it was the one part in doubt. */
	double badness;
	size_t strikes;
	size_t first_partner;
	bool has_two_partners;
	/* Of all trials that crossed it, and those that were clearly bad with no part in doubt. */
	size_t crossings, mysteries;
};

struct record {
	struct trial trial;
	struct record *earlier; /* of the same sender */
	double badness;         /* 0 at the typical merit, 1 at the floor */
};

struct end {
	struct part parts[WAY_COUNT];
	struct leaf *leaf; /* NULL if unknown */
	struct record *sent;
	size_t partners[SEARCH_MAX_ROUNDS];
	size_t partner_count;
	bool is_dropped;
};

/* Ends to choose partners from. Those before `next` have one in this round. */
struct pool {
	LIST(size_t)
	size_t next;
};

struct leaf {
	struct part parts[WAY_COUNT];
	struct pool members;
};

struct search {
	struct {
		LIST(struct end)
	} ends;
	struct {
		LIST(struct leaf)
	} leaves;
	struct {
		LIST(struct record *)
	} records;
	double floor;
	int rounds;

	double typical;
	bool typical_is_settled;
	bool is_assessed;
};

/* The parts on a trial's path. */
struct route {
	struct part *at[4];
	size_t count;
};

/* Brings the typical merit, each record's badness and each part up to date. */
void search_assess(struct search *search);
/* Whether a trial is bad and still counts: its ends are there, and no repeat made up for it. */
bool search_is_bad(const struct search *search, const struct record *record);
/* Whether it is also no blamed part's doing, and more than noise. */
bool search_is_open(const struct search *search, const struct record *record);
