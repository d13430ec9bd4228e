/* The error counters of a port, and how they grew. */
#pragma once

#include "fabric/subnet.h"
#include "result/result.h"
#include "threshold/thresholds.h"
#include "util/json.h"

/* Each with its name in sysfs, its width in bits, and libibmad's name for its field. */
#define IB_COUNTERS(X)                                    \
	X(symbol_error, 16, ERR_SYM)                      \
	X(link_error_recovery, 8, LINK_RECOVERS)          \
	X(link_downed, 8, LINK_DOWNED)                    \
	X(port_rcv_errors, 16, ERR_RCV)                   \
	X(port_xmit_discards, 16, XMT_DISCARDS)           \
	X(local_link_integrity_errors, 4, ERR_LOCALINTEG) \
	X(excessive_buffer_overrun_errors, 4, ERR_EXCESS_OVR)

enum ib_counter {
#define ENUMERATE(name, bits, field) IB_COUNTER_##field,
	IB_COUNTERS(ENUMERATE)
#undef ENUMERATE
	IB_COUNTER_COUNT
};

struct counters {
	bool was_read;
	long values[IB_COUNTER_COUNT];
};

struct counters_source {
	/* Reads one set for each port. On failure, those that it has read are valid. */
	bool (*read)(void *user, struct ib_ports ports, struct counters *counters,
		     struct error *error);
	void *user;
	const json_t *record; /* the last run's readings, or NULL */
	double watch;         /* seconds between two readings of all ports; 0 for one reading */
	double deadline;
	const struct thresholds *thresholds;
};

/* In errors.c. Returns the record for the next run, or NULL if a reading failed. */
json_t *examine_errors(const struct ib_subnet *subnet, struct counters_source *source,
		       struct results *results);
