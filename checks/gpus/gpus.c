#include "gpus/gpus.h"

#include "common/nccl.h"
#include "gpus/health_worker.h"
#include "gpus/vacancy.h"
#include "gpus/visibility.h"

/* CUDA's list of GPUs, once an active check has asked for it. */
static json_t *cuda_gpus;
static struct device *lister, *idle_worker;

static const json_t *cuda_entry(const struct gpu *gpu)
{
	const json_t *entry;
	size_t index;

	json_array_foreach(cuda_gpus, index, entry)
		if (same(pci_normal_address(json_get_text(entry, "address")), gpu->address))
			return entry;
	return NULL;
}

static const char *why_hidden(const struct scope *scope, const struct gpu *gpu)
{
	return cuda_entry(gpu) ? NULL : gpu_why_hidden(scope, gpu, cuda_gpus);
}

static bool lacks_driver(const struct gpu *gpu)
{
	return !gpu_has_driver(gpu) && !cuda_entry(gpu);
}

bool gpus_lack_module(struct node *node)
{
	node_read_bus(node);
	EACH(gpu, node->gpus)
		if (!lacks_driver(*gpu))
			return false;
	return node->gpus.count &&
	       !root_has(&node->root,
			 gpus_are_amd(node->gpus) ? "/sys/module/amdgpu" : "/proc/driver/nvidia");
}

static struct result driverless(const char *subject, const struct gpu *gpu)
{
	const char *driver = gpu->pci->driver;
	struct result result = result_new(STATUS_FAIL, subject, "on the PCI bus, but %s",
					  driver ? fmt("bound to %s", driver) : "without a driver");

	result_remedy(&result, CAUSE_NODE, ACTION_REBOOT,
		      "see the kernel log for why the %s driver did not bind; power cycle the node",
		      gpu_driver(gpu));
	result.lost = true;
	return result;
}

static void report_moduleless(struct scope *scope)
{
	const struct gpus gpus = scope->node.gpus;
	const char *module = gpu_driver(gpus.at[0]);
	struct result result = driverless(gpus_subject(gpus), gpus.at[0]);

	result.message = fmt("%s: the %s module is not loaded", result.message, module);
	result_remedy(&result, CAUSE_NODE, ACTION_CONFIGURE,
		      "run `modprobe %s`; if that fails, build the module for this kernel%s",
		      module, gpus_are_amd(gpus) ? "" : ", and blacklist nouveau");
	EACH(gpu, gpus)
		*PUSH(result.devices) = (*gpu)->address;
	report(scope, result);
}

static bool is_usable(struct scope *scope, const struct gpu *gpu, const char *needs)
{
	const struct result *failure = failed_before(scope, needs, gpu->address);

	if (failure)
		report_blocked(scope, gpu->name, failure);
	else if (lacks_driver(gpu))
		report_on(scope, gpu->address, driverless(gpu->name, gpu));
	else if (why_hidden(scope, gpu))
		report_skip(scope, gpu->name, "%s", why_hidden(scope, gpu));
	else
		return true;
	return false;
}

static struct gpu *find_chosen(struct scope *scope, const char *word)
{
	const char *subject = fmt("GPU %s", word);
	const struct result *failure = failed_before(scope, NULL, subject);
	struct result result;

	EACH(gpu, scope->node.gpus)
		if (gpu_is_called(*gpu, word))
			return *gpu;
	if (failure) {
		report_blocked(scope, subject, failure);
		return NULL;
	}
	result = result_new(STATUS_FAIL, subject, "--gpus asks for it, but this node has %zu GPU%s",
			    scope->node.gpus.count, plural(scope->node.gpus.count));
	result_remedy(&result, CAUSE_JOB, ACTION_CONFIGURE,
		      "name GPUs by index from 0, by PCI address or by UUID");
	result.lost = true;
	report_on(scope, subject, result);
	return NULL;
}

/* In the order of --gpus, with its repetitions. */
static struct gpus chosen_and_usable(struct scope *scope, const char *needs)
{
	struct gpus chosen = scope->chosen_gpus.count ? (struct gpus){ 0 } : scope->node.gpus;
	struct strings missing = { 0 };
	struct gpus refused = { 0 };
	struct gpus usable = { 0 };

	if (gpus_lack_module(&scope->node) &&
	    !failed_before(scope, NULL, scope->node.gpus.at[0]->address)) {
		report_moduleless(scope);
		return usable;
	}
	EACH(word, scope->chosen_gpus) {
		struct gpu *gpu = strings_have(missing, *word) ? NULL : find_chosen(scope, *word);

		if (gpu)
			*PUSH(chosen) = gpu;
		else
			*PUSH(missing) = *word;
	}
	EACH(gpu, chosen) {
		if (!gpus_find(refused, (*gpu)->address) && is_usable(scope, *gpu, needs))
			*PUSH(usable) = *gpu;
		else
			*PUSH(refused) = *gpu;
	}
	return usable;
}

struct gpus gpus_usable(struct scope *scope)
{
	const struct root *root = &scope->node.root;
	struct gpus distinct = { 0 };
	struct gpus usable;

	node_read_gpus(&scope->node);
	if (!scope->node.gpus.count) {
		report_skip(scope, WHOLE_NODE, "no GPU %s",
			    root->is_partial && !root_has(root, "/sys/bus/pci/devices")
				    ? "is known: the copy has no sys/bus/pci/devices"
				    : "on the PCI bus");
		return distinct;
	}
	usable = chosen_and_usable(scope, scope->check->needs);
	EACH(gpu, usable)
		if (!gpus_find(distinct, (*gpu)->address))
			*PUSH(distinct) = *gpu;
	return distinct;
}

/* A sandbox can hide the PCI bus: there the GPUs are the ones that CUDA lists. */
static void learn_from_cuda(struct scope *scope, const json_t *reply)
{
	const json_t *entry;
	size_t index;

	cuda_gpus = json_incref(json_object_get(reply, "gpus"));
	json_put_text(scope->inventory, "cuda_driver", json_get_text(reply, "cuda"));
	json_put_text(scope->inventory, "hip", json_get_text(reply, "hip"));
	json_array_foreach(cuda_gpus, index, entry) {
		const char *address = pci_normal_address(json_get_text(entry, "address"));
		struct gpu *gpu = gpus_find(scope->node.gpus, address);

		/* HIP lists each partition of a GPU under an address of its own. */
		if (gpus_are_amd(scope->node.gpus))
			continue;
		if (!gpu && address)
			gpu = gpus_add(&scope->node.gpus, address);
		if (gpu) {
			gpu->model = json_get_text(entry, "model");
			gpu->uuid = json_get_text(entry, "uuid");
		}
	}
}

/* They share the driver. */
static const struct result *cuda_or_nvml_failure(struct scope *scope)
{
	const struct result *failure = failed_before(scope, NULL, CUDA_KEY);

	return failure ? failure : failed_before(scope, NULL, NVML_KEY);
}

static void begin_listing(struct scope *scope)
{
	if (lister)
		return;
	lister = crew_device(&scope->crew, GPU_RUNTIME, CUDA_KEY, NULL);
	device_begin(lister, "gpu.list", NULL);
}

/* CUDA would load a missing kernel module before the passive checks have seen that it is missing.
 */
void cuda_prepare(struct scope *scope)
{
	const struct root *root = &scope->node.root;

	if (!root->folder && root_has(root, "/proc/driver/nvidia") && !cuda_or_nvml_failure(scope))
		begin_listing(scope);
}

static bool is_other_vendors(struct gpus gpus)
{
	return gpus.count && gpus.at[0]->pci && gpus_are_amd(gpus) != DRIVES_AMD;
}

/* Returns NULL if CUDA answered, else the result that says why it did not. */
static const struct result *ask_cuda(struct scope *scope)
{
	static struct result refusal;
	const struct result *failure = cuda_or_nvml_failure(scope);

	if (is_other_vendors(scope->node.gpus)) {
		refusal = result_new(
			STATUS_SKIP, BY_VENDOR("HIP", "CUDA"), "this fabcheck was built without %s",
			BY_VENDOR("HIP, which AMD's GPUs need", "CUDA, which NVIDIA's GPUs need"));
		return &refusal;
	}
	if (failure) {
		refusal = result_new(STATUS_SKIP, GPU_RUNTIME, "%s", blocked_text(failure));
		return &refusal;
	}
	if (cuda_gpus || refusal.message)
		return cuda_gpus ? NULL : &refusal;
	begin_listing(scope);
	if (devices_finish((struct devices){ &lister, 1 })) {
		learn_from_cuda(scope, lister->reply);
		idle_worker = lister;
		return NULL;
	}
	device_stop(lister);
	refusal = fault_result(GPU_RUNTIME, CUDA_KEY, &lister->fault);
	refusal.lost = true;
	return &refusal;
}

bool can_drive_gpus(struct scope *scope)
{
	const struct result *refusal;

	node_read_gpus(&scope->node);
	refusal = ask_cuda(scope);
	return !refusal || refusal->status != STATUS_SKIP;
}

static struct device *worker_for(struct scope *scope, const struct gpu *gpu, size_t earlier_ranks)
{
	const char *subject =
		earlier_ranks ? fmt("%s #%zu", gpu->name, earlier_ranks + 1) : gpu->name;

	/* The process that listed the GPUs has paid for cuInit already. */
	if (idle_worker) {
		idle_worker->subject = subject;
		idle_worker->key = idle_worker->gpu = gpu->address;
		idle_worker = NULL;
	}
	return crew_device(&scope->crew, subject, gpu->address, gpu->address);
}

static void report_unlisted(struct scope *scope, const struct gpu *gpu)
{
	struct result result = result_new(STATUS_ERROR, gpu->name,
					  "on the PCI bus, but " GPU_RUNTIME " does not list it");

	result.lost = true;
	report_on(scope, gpu->address, result);
}

static struct ranks make_ranks(struct scope *scope, struct gpus gpus)
{
	struct ranks ranks = { 0 };

	EACH(item, gpus) {
		struct gpu *gpu = *item;
		size_t earlier = 0;

		EACH(rank, ranks)
			earlier += rank->gpu == gpu;
		if (cuda_entry(gpu))
			*PUSH(ranks) = (struct rank){ gpu, worker_for(scope, gpu, earlier),
						      json_get_flag(cuda_entry(gpu), "gdr") };
		else
			report_unlisted(scope, gpu);
	}
	return ranks;
}

static json_t *open_request(struct scope *scope)
{
	json_t *request = nccl_request(scope);

	json_object_set_new(request, "cublas", json_boolean(check_is_shown(scope, "compute")));
	json_object_set_new(request, "nccl", json_boolean(check_is_shown(scope, "all_reduce")));
	return request;
}

static struct gpus without_slow_ones(struct scope *scope, struct gpus gpus, const char *checks)
{
	struct gpus refused = { 0 };
	struct gpus sound = { 0 };

	EACH(gpu, gpus) {
		const struct result *failure = node_failed_before(scope, checks, (*gpu)->address);

		if (failure && !gpus_find(refused, (*gpu)->address))
			report_blocked(scope, (*gpu)->name, failure);
		if (failure)
			*PUSH(refused) = *gpu;
		else
			*PUSH(sound) = *gpu;
	}
	return sound;
}

struct ranks ranks_open(struct scope *scope)
{
	return ranks_open_after(scope, "pcie nvlink memory compute copy");
}

struct ranks ranks_open_after(struct scope *scope, const char *checks)
{
	struct ranks opened = { 0 };
	struct strings keys = { 0 };
	const struct result *refusal;
	struct ranks ranks;
	struct gpus gpus;

	nvml_prepare(scope);
	node_read_gpus(&scope->node);
	refusal = ask_cuda(scope);
	if (!scope->node.gpus.count && !scope->chosen_gpus.count &&
	    (!refusal || refusal->status == STATUS_SKIP)) {
		report_skip(scope, WHOLE_NODE, "no GPU on this node");
		return opened;
	}
	if (refusal && !scope->node.gpus.count && refusal->status != STATUS_SKIP) {
		report(scope, *refusal);
		return opened;
	}
	gpus = chosen_and_usable(scope,
				 fmt("gpu %s", scope->check->needs ? scope->check->needs : ""));
	if (refusal && gpus.count)
		report(scope, *refusal);
	if (refusal)
		return opened;

	gpus = without_slow_ones(scope, gpus, checks);
	EACH(gpu, gpus)
		strings_add(&keys, (*gpu)->address);
	take_turn(scope, keys);
	ranks = make_ranks(scope, gpus_vacant(scope, gpus));
	EACH(rank, ranks)
		device_begin(rank->device, "gpu.open", open_request(scope));
	devices_finish(ranks_devices(ranks));
	EACH(rank, ranks) {
		rank->device->has_context = !rank->device->fault.kind;
		if (rank->device->fault.kind)
			report_fault(scope, rank->device);
		else
			*PUSH(opened) = *rank;
	}
	return opened;
}

size_t ranks_card_count(struct ranks ranks)
{
	size_t count = 0;

	EACH(rank, ranks)
		count += rank_on(ranks, rank->gpu) == rank;
	return count;
}

bool ranks_share_card(struct ranks ranks)
{
	return ranks_card_count(ranks) < ranks.count;
}

struct devices ranks_devices(struct ranks ranks)
{
	struct devices devices = { 0 };

	EACH(rank, ranks)
		*PUSH(devices) = rank->device;
	return devices;
}

static bool has_index(struct gpus gpus, int index)
{
	EACH(gpu, gpus)
		if ((*gpu)->index == index)
			return true;
	return false;
}

const char *gpus_subject(struct gpus gpus)
{
	struct strings spans = { 0 };

	if (gpus.count == 1)
		return gpus.at[0]->name;
	EACH(gpu, gpus) {
		int first = (*gpu)->index;
		int last = first;

		while (has_index(gpus, last + 1))
			last++;
		if (!has_index(gpus, first - 1))
			strings_add(&spans,
				    first == last ? fmt("%d", first) : fmt("%d-%d", first, last));
	}
	strings_sort(spans);
	return fmt("GPUs %s", join(spans, ","));
}

const char *ranks_subject(struct ranks ranks)
{
	struct gpus cards = { 0 };

	EACH(rank, ranks)
		if (rank_on(ranks, rank->gpu) == rank)
			*PUSH(cards) = rank->gpu;
	return gpus_subject(cards);
}

const struct rank *rank_on(struct ranks ranks, const struct gpu *gpu)
{
	EACH(rank, ranks)
		if (rank->gpu == gpu)
			return rank;
	return NULL;
}

double nvswitch_bandwidth(struct scope *scope, const struct gpu *gpu)
{
	node_read_hcas(&scope->node);
	return node_has_nvswitch(&scope->node) ? gpu_nvlink_bandwidth(gpu) / 1e9 : NAN;
}
