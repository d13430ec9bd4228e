/* What checks and the runner both ask of a scope. */
#include "check.h"
#include "node/amdgpu.h"

const struct result *failed_before(const struct scope *scope, const char *checks, const char *key)
{
	struct strings names = split(checks, " ");

	EACH(failure, scope->failures)
		if (strings_have(failure->devices, key) &&
		    (failure->lost || strings_have(names, failure->check)))
			return failure;
	return NULL;
}

/* A card that is hidden, handed over or without a driver is not absent. */
static bool may_be(enum hardware hardware, const struct root *root,
		   const struct pci_function *function)
{
	if (hardware == HARDWARE_GPU)
		return amdgpu_computes(function) ||
		       (function->vendor == PCI_VENDOR_NVIDIA &&
			(function->class == PCI_CLASS_3D || function->class == PCI_CLASS_VGA));
	return function->class == PCI_CLASS_INFINIBAND ||
	       (function->vendor == PCI_VENDOR_MELLANOX && pci_is_adapter(function)) ||
	       root_has(root, fmt("%s/infiniband", function->path));
}

bool hardware_is_absent(const struct scope *scope, enum hardware hardware)
{
	const struct node *node = &scope->node;
	bool is_visible = root_has(&node->root, "/sys/bus/pci/devices");

	EACH(function, node->bus)
		if (may_be(hardware, &node->root, function))
			return false;
	if (hardware == HARDWARE_GPU)
		return node->has_bus && is_visible && !node->gpus.count;
	EACH(hca, node->hcas)
		if (!(*hca)->is_switch_manager)
			return false;
	return node->has_hcas && !nccl_rdma_disabled(&scope->job) &&
	       (is_visible || root_has(&node->root, "/sys/class/infiniband"));
}
