#include "gpus/census.h"

#include "common/findings.h"
#include "node/amdgpu.h"

enum {
	BOARD_GPUS = 8
};

static bool is_on_bus(const struct node *node, const char *address)
{
	EACH(function, node->bus)
		if (same(function->address, address))
			return true;
	return false;
}

static void report_vanished(struct scope *scope, const char *address, const json_t *seen)
{
	struct result result = result_new(STATUS_FAIL, fmt("GPU %s", address),
					  "was on the PCI bus earlier in this boot, and is gone");

	result_remedy(&result, CAUSE_NODE, ACTION_RESEAT,
		      "power cycle the node; if it recurs, inspect the GPU's power and seating");
	tag_text(&result.details, "serial", json_get_text(seen, "serial"));
	tag_text(&result.details, "uuid", json_get_text(seen, "uuid"));
	result.lost = true;
	report_on(scope, address, result);
}

void census_recall(struct scope *scope)
{
	node_read_bus(&scope->node);
	EACH(gpu, scope->node.gpus)
		if (!(*gpu)->serial)
			(*gpu)->serial = json_get_text(
				json_object_get(scope->memory, (*gpu)->address), "serial");
}

static void remember(struct scope *scope, const struct gpu *gpu)
{
	json_t *seen = json_ensure_object(scope->memory, gpu->address);

	json_put_text(seen, "serial", gpu->serial);
	json_put_text(seen, "uuid", gpu->uuid);
}

/* Those that a virtual machine has are on the board too. */
static size_t board_count(const struct node *node)
{
	size_t count = 0;

	EACH(function, node->bus)
		count += (amdgpu_is_meshed(function) || (function->vendor == PCI_VENDOR_NVIDIA &&
							 function->class == PCI_CLASS_3D)) &&
			 !function->is_virtual;
	return count;
}

static struct metric count_metric(struct scope *scope)
{
	struct metric metric = metric_new(scope, "count", (double)scope->node.gpus.count);
	const char *model = NULL;

	EACH(gpu, scope->node.gpus)
		if (!model || ((*gpu)->model && (*gpu)->pci && (*gpu)->pci->class == PCI_CLASS_3D))
			model = (*gpu)->model;
	node_read_hcas(&scope->node);
	tag_text(&metric.conditions, "model", model);
	tag_text(&metric.conditions, "nvswitch", node_has_nvswitch(&scope->node) ? "yes" : "no");
	return metric;
}

static void report_number(struct scope *scope, bool any_examined)
{
	const size_t count = scope->node.gpus.count;
	const size_t on_board = board_count(&scope->node);
	const bool is_amd = gpus_are_amd(scope->node.gpus);
	const struct metric metric = count_metric(scope);
	const bool is_limited = site_limits(scope, WHOLE_NODE, &metric);
	struct result result = result_new(STATUS_PASS, WHOLE_NODE, "%zu GPU%s on the PCI bus",
					  count, plural(count));

	/* Virtual machines get one, two or four of a board's GPUs, or all of them. */
	if (!is_limited && (is_amd || node_has_nvswitch(&scope->node)) &&
	    on_board > BOARD_GPUS / 2 && on_board < BOARD_GPUS) {
		result.status = STATUS_WARN;
		result.message = fmt("%s, but a board %s holds %d", result.message,
				     is_amd ? "of this model" : "with NVSwitches", BOARD_GPUS);
		result_remedy(&result, CAUSE_NODE, ACTION_RESEAT,
			      "power cycle the node and look for the missing GPU; if none is "
			      "missing, set [gpu] count.min");
	}
	*PUSH(result.metrics) = metric;
	if (any_examined || is_limited || result.status == STATUS_WARN)
		report(scope, result);
}

void census_report(struct scope *scope, bool any_examined)
{
	const struct node *node = &scope->node;
	bool is_whole = true;
	const char *address;
	const json_t *seen;

	/* A sandbox or a partial copy may not show the bus. */
	if (node->gpus.count
		    ? !node->gpus.at[0]->pci
		    : node->root.is_partial && !root_has(&node->root, "/sys/bus/pci/devices"))
		return;
	json_object_foreach(scope->memory, address, seen) {
		if (!is_on_bus(node, address)) {
			report_vanished(scope, keep_string(address), seen);
			is_whole = false;
		}
	}
	EACH(gpu, node->gpus)
		remember(scope, *gpu);
	if (is_whole)
		report_number(scope, any_examined);
}
