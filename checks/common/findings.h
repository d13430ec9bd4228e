/* Short ways to say what most checks have to say. */
#pragma once

#include <math.h>

#include "check.h"
#include "device/outcome.h"

/* Marks the failures with which NCCL would not start at all. */
#define NCCL_KEY "libnccl.so.2"

/* One of the running check's metrics, with its declared unit and no nominal value. */
struct metric metric_new(const struct scope *scope, const char *name, double value);
/* One of the running check's settings. */
struct setting own_setting(struct scope *scope, const char *name);

void report_skip(struct scope *scope, const char *subject, const char *format, ...) PRINTF(3, 4);
/* Reports a finding that takes a device out of the checks that depend on this one. */
void report_on(struct scope *scope, const char *key, struct result result);
void report_fault(struct scope *scope, const struct device *device);

/* The failure of one of `checks` that blocks a device, or any that found it lost; else NULL. */
const struct result *failed_before(const struct scope *scope, const char *checks, const char *key);
/* A failure of one of `checks` that is the device's own fault, and no limit's or job's. */
const struct result *node_failed_before(const struct scope *scope, const char *checks,
					const char *key);
const char *blocked_text(const struct result *failure);
void report_blocked(struct scope *scope, const char *subject, const struct result *failure);

/* The NCCL that the job would load; 0 if that is not known. `path` is where it was found. */
int nccl_release(struct scope *scope, const char **path);
/* Lets the library load while other checks run. */
void nccl_release_prepare(struct scope *scope);
/* A request for an operation that loads NCCL. */
json_t *nccl_request(const struct scope *scope);
/* Adds the NCCL that a worker's reply describes to the inventory. */
void note_nccl(struct scope *scope, const json_t *reply);

/* The node's PCI tree as NCCL sees it, with NCCL_TOPO_FILE or the hypervisor's file applied. */
struct topology *node_topology(struct scope *scope, const char **problem);
