#include "common/findings.h"

struct metric metric_new(const struct scope *scope, const char *name, double value)
{
	const struct metric_spec *spec = schema_metric(&scope->check->schema, name);

	return (struct metric){ .name = name, .unit = spec->unit, .value = value, .nominal = NAN };
}

struct setting own_setting(struct scope *scope, const char *name)
{
	return setting_of(scope, scope->check->schema.name, name, (struct tags){ 0 });
}

void report_skip(struct scope *scope, const char *subject, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report(scope, result_new(STATUS_SKIP, subject, "%s", vfmt(format, args)));
	va_end(args);
}

void report_on(struct scope *scope, const char *key, struct result result)
{
	*PUSH(result.devices) = key;
	report(scope, result);
}

void report_fault(struct scope *scope, const struct device *device)
{
	report(scope, fault_result(device->subject, device->key, &device->fault));
}

const struct result *failed_before(const struct scope *scope, const char *checks, const char *key)
{
	struct strings names = split(checks, " ");

	EACH(failure, scope->failures)
		if (strings_have(failure->devices, key) &&
		    (failure->lost || strings_have(names, failure->check)))
			return failure;
	return NULL;
}

const struct result *node_failed_before(const struct scope *scope, const char *checks,
					const char *key)
{
	struct strings names = split(checks, " ");

	EACH(failure, scope->failures)
		if (failure->remedy.cause == CAUSE_NODE && strings_have(failure->devices, key) &&
		    strings_have(names, failure->check))
			return failure;
	return NULL;
}

const char *blocked_text(const struct result *failure)
{
	return fmt("not examined, since it %s %s: %s",
		   failure->status == STATUS_WARN ? "was not ready for" : "failed", failure->check,
		   excerpt(failure->message, 160));
}

void report_blocked(struct scope *scope, const char *subject, const struct result *failure)
{
	report_skip(scope, subject, "%s", blocked_text(failure));
}

json_t *nccl_request(const struct scope *scope)
{
	return json_pack("{s:o}", "folders", json_texts(job_library_folders(&scope->job)));
}

void note_nccl(struct scope *scope, const json_t *reply)
{
	json_put_text(scope->inventory, "nccl",
		      nccl_release_text((int)json_get_integer(reply, "release")));
	json_put_text(scope->inventory, "nccl_path", json_get_text(reply, "path"));
}

static struct device *nccl_loader;

void nccl_release_prepare(struct scope *scope)
{
	if (nccl_loader || setting_of(scope, "gid", "nccl_version", (struct tags){ 0 }).text)
		return;
	nccl_loader = crew_device(&scope->crew, "libnccl.so.2", "libnccl.so.2", NULL);
	device_begin(nccl_loader, "nccl.identify", nccl_request(scope));
}

int nccl_release(struct scope *scope, const char **path)
{
	struct setting stated = setting_of(scope, "gid", "nccl_version", (struct tags){ 0 });
	static bool asked;

	*path = stated.source;
	if (stated.text)
		return nccl_release_parse(stated.text);
	if (!asked) {
		nccl_release_prepare(scope);
		if (devices_finish((struct devices){ &nccl_loader, 1 }))
			note_nccl(scope, nccl_loader->reply);
		device_stop(nccl_loader);
	}
	asked = true;
	*path = json_get_text(scope->inventory, "nccl_path");
	if (*path)
		return nccl_release_parse(json_get_text(scope->inventory, "nccl"));
	*path = "NCCL_VERSION"; /* NVIDIA's container images set it */
	return nccl_release_parse(job_text(&scope->job, "NCCL_VERSION"));
}

struct topology *node_topology(struct scope *scope, const char **problem)
{
	static const char virtual_file[] = "/var/run/nvidia-topologyd/virtualTopology.xml";
	static struct topology topology;
	static struct error error;
	const struct root *root = &scope->node.root;

	if (!topology.root) {
		const char *path = job_named_file(&scope->job, root, "NCCL_TOPO_FILE");

		if (!path && root_has(root, virtual_file))
			path = root_locate(root, virtual_file);
		topology.root = root;
		if (path && may_read(scope, path, NULL) &&
		    !topology_read_file(&topology, path, &error))
			topology.places.count = 0;
		may_read(scope, NULL, NULL);
	}
	if (problem)
		*problem = error.text;
	return &topology;
}
