/* What NCCL makes of a job's settings. docs/checks/ gives the rules and their releases. */
#pragma once

#include "job/job.h"
#include "node/hca.h"
#include "node/topology.h"
#include "util/version.h"

/* A release as one number, 2.21.5 as 22105. 0 stands for the current one. */
#define NCCL_RELEASE(major, minor, patch) ((major)*10000 + (minor)*100 + (patch))

/* Longer lists are cut short without a word. */
enum {
	NCCL_MAX_HCAS = 32,
	NCCL_MAX_INTERFACES = 16
};

int nccl_release_parse(const char *text);
bool nccl_before(int release, int other);

/* The setting that keeps NCCL off RDMA altogether, or NULL. */
const struct variable *nccl_rdma_disabled(const struct job *job);
/* The setting that keeps NCCL from copying between GPUs directly, or NULL. */
const struct variable *nccl_p2p_disabled(const struct job *job);
/* The farthest that a NIC may be from a GPU for GPUDirect RDMA. */
enum distance nccl_gdr_level(const struct job *job, int release);
/* NCCL_NET_GDR_LEVEL, unless it is unset or has a value that NCCL ignores. */
const struct variable *nccl_gdr_level_variable(const struct job *job);

/* A list in the grammar of NCCL_IB_HCA and NCCL_SOCKET_IFNAME. */
struct name_filter {
	bool inverted, exact;
	struct {
		LIST(struct filter_entry)
	} entries;
};

struct filter_entry {
	const char *text;
	const char *name;
	int port; /* -1 for any */
};

struct name_filter filter_parse(const char *text, size_t max_entries);
bool filter_entry_matches(const struct name_filter *filter, const struct filter_entry *entry,
			  const char *name, int port);
/* Whether an entry is this very name, and no mere prefix of it. */
bool filter_names(const struct name_filter *filter, const char *name);
bool filter_selects(const struct name_filter *filter, const char *name, int port);
struct name_filter nccl_hca_filter(const struct job *job);

/* The settings that decide which GID a RoCE port uses. The rest of this is in nccl_gid.c. */
struct gid_policy {
	long pinned; /* -1 for the automatic choice */
	bool ipv6;
	int roce_version;
	bool has_range;
	struct subnet range;
	long flid_index; /* for InfiniBand */
	bool crashes;    /* before 2.23.4, on an NCCL_IB_ADDR_RANGE without a slash */
};

/* The automatic choice on a RoCE port. */
struct gid_scan {
	long index;
	/* The first entry whose type NCCL wants and cannot read, or -1. Fatal before 2.26.2. */
	long untyped;
};

struct gid_policy nccl_gid_policy(const struct job *job, int release);
struct gid_scan nccl_gid_scan(const struct gid_policy *policy, const struct port *port);
/* The index that NCCL would use. Its entry may well be empty. */
long nccl_gid_index(const struct gid_policy *policy, const struct port *port);
bool gid_is_link_local(const struct gid *gid);
