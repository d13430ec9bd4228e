#include "cluster/qualify.h"

#include <math.h>

#include "cluster/compare.h"
#include "cluster/paths.h"
#include "result/encoding.h"

static const struct entry *entry_of(const struct fleet *fleet, const char *check)
{
	struct error unused;

	return catalog_find(&fleet->plan->catalog, check, &unused);
}

static bool runs(const struct fleet *fleet, const char *check)
{
	const struct entry *entry = entry_of(fleet, check);

	return entry->runs && !entry->is_quiet && entry->level <= fleet->plan->level;
}

static bool begin(struct fleet *fleet, const char *check)
{
	if (fleet->cut_short || !runs(fleet, check))
		return false;
	fleet->check = check;
	return true;
}

static unsigned int devices_wanted(const struct fleet *fleet,
				   const struct qualification *qualification)
{
	if (fleet->team->size == 1 && !qualification->through_hcas)
		return 0;
	return (runs(fleet, "rdma") || runs(fleet, "latency") ? WANT_PORTS : 0U) |
	       (runs(fleet, "all_reduce") ? WANT_GPUS : 0U) |
	       (runs(fleet, "tcp") ? WANT_SOCKET : 0U);
}

/* Returns whether the nodes disagree on something grave, with no majority to go by. */
static bool compare_nodes(struct fleet *fleet)
{
	json_auto_t *ranks = json_object();
	struct compared_nodes nodes = { 0 };
	struct results results = { 0 };
	bool is_split = false;

	EACH(node, fleet->nodes) {
		*PUSH(nodes) = node->said;
		json_put_number(ranks, node->name, (double)node->rank);
	}
	compare_settings(nodes, FLEET_NAME, &results);
	compare_figures(nodes, &results);
	EACH(result, results) {
		const struct entry *entry = entry_of(fleet, result->check);
		const json_t *rank = json_object_get(ranks, result->host);

		if (entry && !entry->is_chosen)
			continue;
		is_split |= !rank && fleet_rejects(fleet, result->status);
		fleet_add(fleet, rank ? &fleet->nodes.at[json_integer_value(rank)] : NULL, *result);
	}
	return is_split;
}

static void warn_of_unexamined(struct fleet *fleet, struct fleet_node *node, const char *subject,
			       const char *message, const char *fix)
{
	struct result result = result_new(STATUS_WARN, subject, "%s", message);

	result.check = FLEET_NAME;
	result_remedy(&result, CAUSE_JOB, ACTION_CONFIGURE, "%s", fix);
	fleet_add(fleet, node, result);
	if (node)
		node->is_in_doubt = true;
}

/* Its other checks must not make a node good. A job may do without GPUs, but then on all nodes. */
static void doubt_unexamined_gpus(struct fleet *fleet)
{
	static const char fix[] = "give the job the GPUs, as with --gpus-per-node; the skipped "
				  "checks say why they could not be used";
	struct strings without = { 0 };
	bool uses_gpus = false;

	EACH(node, fleet->nodes)
		uses_gpus |= node->gpus.count > 0;
	EACH(node, fleet->nodes) {
		const bool has_none = node->gpus_present && !node->gpus.count;

		if (!fleet_is_sound(fleet, node))
			continue;
		if (node->gpus_in_use)
			warn_of_unexamined(fleet, node, "GPUs",
					   fmt("undecided: another process holds %zu of its GPUs",
					       node->gpus_in_use),
					   "end that process, and run again");
		else if (has_none && uses_gpus)
			warn_of_unexamined(fleet, node, "GPUs",
					   "undecided: none of its GPUs was examined", fix);
		else if (has_none)
			*PUSH(without) = node->name;
	}
	if (without.count)
		warn_of_unexamined(fleet, NULL, subject_of_hosts(without),
				   "these nodes have GPUs, but none was examined", fix);
}

/* As where each leaf has its own IP subnets. Nothing tells whether those are routed. */
static void note_split_rails(struct fleet *fleet, struct fleet_rails rails)
{
	size_t most_ports = 0;
	size_t paired = 0;

	EACH(node, fleet->nodes)
		most_ports = node->ports.count > most_ports ? node->ports.count : most_ports;
	EACH(rail, rails)
		paired += rail->ports.count > 1;
	if (paired > most_ports)
		fleet_add(
			fleet, NULL,
			result_new(STATUS_SKIP, "between subnets",
				   "the nodes are in different subnets, and ports are paired only "
				   "within their own; all_reduce crosses from one to another"));
}

static void measure_paths(struct fleet *fleet, const struct qualification *qualification,
			  struct fleet_rails rails)
{
	const bool has_partners = fleet->team->size > 1;

	fleet_take_turn(fleet);
	if (has_partners && begin(fleet, "rdma")) {
		paths_rdma_bandwidth(fleet, rails);
		note_split_rails(fleet, rails);
	}
	if (has_partners && begin(fleet, "latency"))
		paths_rdma_latency(fleet, rails);
	if (fleet->plan->level == LEVEL_DEEP && begin(fleet, "rdma"))
		paths_incast(fleet, rails);
	if (has_partners && begin(fleet, "tcp"))
		paths_tcp(fleet, entry_of(fleet, "tcp")->is_named);
	if (qualification->through_hcas && begin(fleet, "all_reduce"))
		paths_all_reduce_through_hcas(fleet);
	if (has_partners && begin(fleet, "all_reduce"))
		paths_all_reduce(fleet);
}

static void describe(struct fleet *fleet, struct strings good, struct strings bad,
		     struct strings neither)
{
	json_t *inventory = json_pack("{s:s}", "fabcheck", PACKAGE_VERSION);
	json_t *nodes = json_object();

	EACH(node, fleet->nodes) {
		if (!fleet->is_brief)
			json_object_set(nodes, node->name,
					json_object_get(node->said.report, "inventory"));
		if (!fleet->report->environment.count)
			fleet->report->environment =
				tags_from_json(json_object_get(node->said.report, "environment"));
	}
	json_put_number(inventory, "relay_cpu_s", round(fleet->relay_seconds * 1e3) / 1e3);
	json_put_text(inventory, "launch", fleet->team->launch);
	json_object_set_new(inventory, "good", json_texts(good));
	json_object_set_new(inventory, "bad", json_texts(bad));
	json_object_set_new(inventory, "undecided", json_texts(neither));
	json_object_set_new(inventory, "nodes", nodes);
	fleet->report->inventory = inventory;
}

/* For each rail, three lists of one length. A bandwidth that was not measured is null. */
static json_t *describe_rails(struct fleet_rails rails)
{
	json_t *all = json_array();

	EACH(rail, rails) {
		json_t *nodes = json_array();
		json_t *ports = json_array();
		json_t *figures = json_array();

		EACH(item, rail->ports) {
			const struct fleet_port *port = *item;

			json_array_append_new(nodes, json_text(port->remote.node->name));
			json_array_append_new(ports, json_text(port->remote.name));
			json_array_append_new(figures, isnan(port->bandwidth)
							       ? json_null()
							       : json_real(port->bandwidth));
		}
		json_array_append_new(all, json_pack("{s:o, s:o, s:o, s:o}", "name",
						     json_text(rail->name), "nodes", nodes, "ports",
						     ports, "bandwidth", figures));
	}
	return all;
}

static long slots_of(const struct fleet_node *node)
{
	const json_t *gpus =
		json_object_get(json_object_get(node->said.report, "inventory"), "gpus");

	return (long)(node->gpus.count ? node->gpus.count : json_array_size(gpus));
}

static void sort_nodes(struct fleet *fleet, struct qualification *qualification, bool doubts_all)
{
	struct strings good = { 0 };
	struct strings bad = { 0 };
	struct strings neither = { 0 };
	struct result result;

	EACH(node, fleet->nodes) {
		const bool is_bad = fleet_rejects(fleet, node->worst);
		const bool is_good =
			!doubts_all && node->worst > STATUS_SKIP && fleet_is_sound(fleet, node);
		struct strings *list = is_good ? &good : is_bad ? &bad : &neither;

		*PUSH(*list) = node->name;
		if (is_good || is_bad)
			*PUSH(qualification->hosts) =
				(struct host_verdict){ fleet->team->members[node->rank].host,
						       is_good, slots_of(node) };
	}
	qualification->good = good.count;
	describe(fleet, good, bad, neither);
	if (good.count >= (size_t)qualification->need)
		return;
	/* Where nothing failed, too few nodes were examined: that is no verdict on any. */
	result = result_new(bad.count || (size_t)qualification->need > fleet->nodes.count
				    ? STATUS_FAIL
				    : STATUS_ERROR,
			    "nodes", "%zu of %zu nodes are good, and %ld are needed", good.count,
			    fleet->nodes.count, qualification->need);
	result_remedy(&result, CAUSE_JOB, ACTION_CONFIGURE, "allocate more spare nodes");
	fleet_add(fleet, NULL, result);
}

void qualify(struct fleet *fleet, struct qualification *qualification)
{
	const unsigned int wants = devices_wanted(fleet, qualification);
	struct fleet_rails rails;
	bool is_split;

	fleet_check_nodes(fleet, wants);
	is_split = compare_nodes(fleet);
	doubt_unexamined_gpus(fleet);
	rails = rails_match(fleet);
	if (wants && !fleet->cut_short)
		measure_paths(fleet, qualification, rails);
	if (fleet->cut_short) {
		struct result result =
			result_new(STATUS_ERROR, "nodes", "cut short by %s during %s",
				   fleet->cut_short, fleet->check);

		result.check = FLEET_NAME;
		fleet_add(fleet, NULL, result);
	}
	fleet->check = FLEET_NAME;
	fleet_excuse_common_loss(fleet);
	sort_nodes(fleet, qualification, is_split || fleet->cut_short);
	json_object_set_new(fleet->report->inventory, "rails", describe_rails(rails));
}
