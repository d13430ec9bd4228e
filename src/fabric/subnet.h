/* An InfiniBand subnet: its switches, adapters and cables, and the hosts that their names imply. */
#pragma once

#include <stdint.h>

#include "util/error.h"
#include "util/text.h"

enum {
	SUBNET_MAX_BYTES = 64 * 1024 * 1024,
	SUBNET_MAX_PORT = 255,
	SUBNET_MAX_LID = 65535,
};

enum ib_type {
	IB_SWITCH,
	IB_ADAPTER,
	IB_ROUTER,
	IB_AGGREGATOR, /* SHARP's, inside a switch */
};

struct ib_rate {
	const char *name; /* "4xNDR" */
	long width;
	double gbps; /* 0 where it is not known */
};

struct ib_port {
	struct ib_node *node;
	long number;
	uint64_t guid; /* 0 on a switch */
	long lid, lmc;
	struct ib_rate rate;
	/* The other end of its cable. NULL where that did not answer, or has a twin. */
	struct ib_port *peer;
	/* The other end gave the GUID of this port, which is cabled elsewhere. */
	const struct ib_port *twin;
	bool is_inactive; /* the link is up, but no subnet manager has made it carry data */

	/* From the comparison with an earlier dump. */
	struct ib_rate earlier_rate;
};

struct ib_ports {
	LIST(struct ib_port *)
};

struct ib_node {
	enum ib_type type;
	const char *id; /* "S-2c5eab0300b87b40" */
	const char *description;
	const char *name;      /* the description's, or the id where that is no name */
	long device;           /* its model's number */
	long lid, lmc;         /* of a switch */
	struct ib_ports ports; /* those whose link is up, in order */

	/* Of an adapter whose description names them. */
	struct ib_host *host;
	const char *label; /* "mlx5_0"; may be empty */

	/* Of a switch. */
	size_t tier;            /* 1 for a leaf, 2 above it; 0 where no host can be reached */
	const char *kind;       /* that of most of its hosts */
	size_t cables_reported; /* uplinks that the comparison has already missed */
};

struct ib_nodes {
	LIST(struct ib_node *)
};

struct ib_host {
	const char *name;
	/* Hosts of one kind should be alike. Those for storage or management have their own. */
	const char *kind;
	struct ib_ports ports; /* cabled to a switch, in the order of their labels */
	bool is_reported;      /* by the comparison */
};

struct ib_hosts {
	LIST(struct ib_host *)
};

struct ib_subnet {
	struct ib_nodes nodes; /* in the order of their names */
	struct ib_hosts hosts;
	struct ib_ports cables; /* one end of each: the adapter's, or the lower switch's */
	const char *main_kind;
	const char *origin; /* the GUID of the port that it was discovered from, or NULL */
};

/* In dump.c: ibnetdiscover's text, which is cut up in place. `source` names it in errors. */
bool dump_parse(char *text, const char *source, struct ib_subnet *subnet, struct error *error);
bool dump_read(const char *path, struct ib_subnet *subnet, struct error *error);

/* In names.c: sets the nodes' names, puts them in order, and gathers the adapters into hosts. */
void subnet_name(struct ib_subnet *subnet);
/* In layout.c: sets the kinds and tiers, and lists the cables. */
void subnet_lay_out(struct ib_subnet *subnet);

/* In subnet.c. */

struct ib_port *node_port(const struct ib_node *node, long number);
/* The node at the other end, if it is of that type. */
struct ib_node *port_neighbour(const struct ib_port *port, enum ib_type type);
bool port_is_uplink(const struct ib_port *port);
/* "leaf3:17", "gpu017 mlx5_0:1" */
const char *port_name(const struct ib_port *port);
const char *cable_name(const struct ib_port *end);
/* The name of the host or switch that a node belongs to. */
const char *node_owner(const struct ib_node *node);
size_t subnet_count(const struct ib_subnet *subnet, enum ib_type type);
/* Reads "4xNDR". The rate of any other word is 0. */
struct ib_rate rate_named(const char *name);
