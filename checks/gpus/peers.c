#include "gpus/peers.h"

#include "common/nccl.h"
#include "node/amdgpu.h"

static const struct remedy fabric_remedy = {
	CAUSE_NODE, ACTION_RESET,
	BY_VENDOR("check nvidia-fabricmanager and `nvidia-smi nvlink -s`, then reset the GPUs",
		  "check `amd-smi xgmi`, then reset the GPUs")
};

struct device *peer_device(const struct mesh_end *end)
{
	return ((const struct rank *)end->item)->device;
}

static const struct gpu *gpu_of(const struct mesh_end *end)
{
	return ((const struct rank *)end->item)->gpu;
}

static void describe_link(struct mesh *mesh, struct path *path, const json_t *facts)
{
	struct scope *scope = mesh->scope;
	const struct gpu *from = gpu_of(path->from);
	const struct gpu *to = gpu_of(path->to);
	const char *link = json_get_integer(facts, "nvlink") ? BY_VENDOR("nvlink", "xgmi") : "pcie";
	enum distance distance = DISTANCE_UNKNOWN;

	path->nominal = nvswitch_bandwidth(scope, from);
	if (node_has_nvswitch(&scope->node) && (same(link, "nvlink") || !isnan(path->nominal))) {
		link = "nvswitch";
	} else if (same(link, "pcie") && from->pci && to->pci) {
		distance = topology_distance(node_topology(scope, NULL), from->pci, to->pci);
		path->nominal = fmin(pci_link_bandwidth(&scope->node.root, from->pci),
				     pci_link_bandwidth(&scope->node.root, to->pci)) /
				1e9;
	}
	path->is_possible = json_get_integer(facts, "access");
	/* Behind NVSwitches all paths are alike, whatever CUDA makes of a GPU that lost links. */
	path->kind = same(link, "nvswitch")
			     ? link
			     : fmt("%s %d %s %s %s", link, (int)json_get_integer(facts, "rank"),
				   distance_names[distance], from->model, to->model);
	/* Other boards have one, two or four links between a pair, and HIP does not tell which. */
	if (same(link, "xgmi") && !(from->pci && amdgpu_is_meshed(from->pci)))
		path->kind = fmt("xgmi %d", from->index < to->index ? from->index << 8 | to->index
								    : to->index << 8 | from->index);
	tag_text(&path->conditions, "link", link);
}

static void describe_path(struct mesh *mesh, struct path *path)
{
	struct device *sender = peer_device(path->from);

	tag_text(&path->conditions, "model", gpu_of(path->from)->model);
	if (gpu_of(path->from) == gpu_of(path->to)) {
		path->is_possible = true;
		tag_text(&path->conditions, "link", "self");
		path->from->message = shared_card_note;
	} else if (device_call(sender, "gpu.peer_describe",
			       json_pack("{s:s}", "peer", gpu_of(path->to)->address))) {
		describe_link(mesh, path, sender->reply);
	} else {
		path_fail(mesh, path, path->from, &sender->fault);
	}
}

static size_t partner_count(const struct mesh *mesh, size_t end)
{
	size_t count = 0;

	for (size_t other = 0; other < mesh->ends.count; other++)
		count += mesh_path(mesh, end, other)->is_possible;
	return count;
}

/* Many PCIe machines have no peer access by design. Behind NVSwitches every GPU has it. */
static bool set_loners_aside(struct mesh *mesh)
{
	bool expected = node_has_nvswitch(&mesh->scope->node);
	struct result result = result_new(expected ? STATUS_FAIL : STATUS_SKIP, NULL,
					  "no peer access to any other GPU%s",
					  expected ? ", although the node has NVSwitches" : "");
	struct strings names = { 0 };

	for (size_t i = 0; i < mesh->ends.count; i++) {
		struct mesh_end *end = &mesh->ends.at[i];

		if (!end->is_out && !partner_count(mesh, i)) {
			end->is_out = true;
			end->has_failed = expected;
			*PUSH(names) = end->name;
			*PUSH(result.devices) = end->key;
		}
	}
	result.remedy = fabric_remedy;
	result.subject =
		names.count == mesh->ends.count ? mesh->everyone : join_prose(names, "and");
	if (names.count)
		report(mesh->scope, result);
	return names.count < mesh->ends.count;
}

/* No peer access is a fault behind NVSwitches. Elsewhere the pass says what it covers. */
static void account_for_gaps(struct mesh *mesh, size_t end)
{
	size_t others = mesh->ends.count - 1;

	if (node_has_nvswitch(&mesh->scope->node)) {
		for (size_t other = 0; other < mesh->ends.count; other++)
			if (other != end && !mesh_path(mesh, end, other)->is_possible)
				path_settle(mesh_path(mesh, end, other),
					    "no peer access, although the node has NVSwitches");
	} else if (partner_count(mesh, end) < others) {
		mesh->ends.at[end].message =
			fmt("%s; it has peer access to %zu of the %zu others",
			    mesh->ends.at[end].message, partner_count(mesh, end), others);
	}
}

static void choose_remedies(struct mesh *mesh, struct ranks ranks)
{
	mesh->everyone = ranks_subject(ranks);
	mesh->common_remedy = (struct remedy){
		CAUSE_NODE, ACTION_CONFIGURE,
		"check what the GPUs share: other processes, the PCIe switches, ACS and the IOMMU"
	};
	if (ranks_share_card(ranks))
		mesh->end_remedy = mesh->path_remedy = mesh->common_remedy = shared_card_remedy;
	else if (node_has_nvswitch(&mesh->scope->node))
		mesh->path_remedy = mesh->common_remedy = fabric_remedy;
}

bool peers_connect(struct mesh *mesh, struct ranks ranks)
{
	if (ranks.count == 1)
		report_skip(mesh->scope, ranks.at[0].device->subject,
			    "peer copies need a second GPU");
	if (ranks.count < 2)
		return false;
	EACH(rank, ranks)
		*PUSH(mesh->ends) = (struct mesh_end){ .name = rank->device->subject,
						       .key = rank->gpu->address,
						       .item = rank,
						       .message = "peer copies" };
	mesh_connect(mesh);
	for (size_t i = 0; i < ranks.count * ranks.count; i++)
		if (mesh->paths[i].from != mesh->paths[i].to && !mesh->paths[i].from->is_out)
			describe_path(mesh, &mesh->paths[i]);
	choose_remedies(mesh, ranks);
	if (!set_loners_aside(mesh))
		return false;
	for (size_t end = 0; end < ranks.count; end++)
		account_for_gaps(mesh, end);
	return true;
}

json_t *peers_request(struct mesh *mesh, struct path *path)
{
	struct device *receiver = peer_device(path->to);
	json_t *request = json_pack("{s:I}", "size", (json_int_t)mesh->size);

	if (device_call(receiver, "gpu.peer_offer", json_copy(request))) {
		json_object_set(request, "handle", json_object_get(receiver->reply, "handle"));
		return request;
	}
	path_fail(mesh, path, path->to, &receiver->fault);
	json_decref(request);
	return NULL;
}
