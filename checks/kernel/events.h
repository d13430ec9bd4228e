/* A kernel log boiled down to what each device said, how often and when. */
#pragma once

#include "check.h"
#include "kernel/catalogue.h"
#include "node/kernel_log.h"

/* The messages of one device that have the same code and meaning. */
struct event {
	const char *message; /* the first */
	struct notice notice;
	struct ruling ruling;
	double count;
	double first_time, last_time; /* as in struct kernel_message */
	long long first_position, last_position;
};

struct events {
	LIST(struct event) /* in order of first appearance */
	const struct catalogue *catalogue;
	long long position; /* messages up to this one have been counted, or cleared; or -1 */
	json_t *serials;    /* of GPUs, by address */
	size_t lines;
	long long unread_line; /* the first that has an Xid behind text of an unknown form */
	bool is_full;
	char introduced[ADDRESS_SIZE]; /* the GPU that the driver's next lines are about */
};

enum {
	MAX_EVENTS = 1000
};

/* Starts from what earlier runs left in `memory`, which may be NULL. Release `serials` after. */
struct events events_recall(const struct catalogue *catalogue, const json_t *memory);
/* For a struct kernel_reader. */
bool events_take(void *events, const struct kernel_message *message);
void events_remember(const struct events *events, json_t *memory);
/* Leaves in `memory` only that the log, as far as it goes now, has been dealt with. */
void events_forget(json_t *memory);

/* Whether they are about one part. The functions of a card that has a driver are one. */
bool events_share_device(const struct event *a, const struct event *b);

/* In event_report.c: one result for each device that has events. Returns how many. */
size_t events_report(struct scope *scope, const struct events *events);
