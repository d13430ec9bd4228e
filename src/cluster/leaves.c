#include "cluster/leaves.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/file.h"
#include "util/hostlist.h"

/* Where packages, a build from source, and Slurm without configuration files keep slurm.conf. */
static const char *const usual_folders[] = { "/etc/slurm", "/etc/slurm-llnl", "/usr/local/etc",
					     "/run/slurm/conf" };

const char *leaves_default_path(void)
{
	const char *named = getenv("SLURM_CONF");
	const char *folder = named && *named ? dir_name(named) : NULL;
	const char *path;

	for (size_t i = 0; i < COUNT(usual_folders) && !folder; i++)
		if (access(fmt("%s/slurm.conf", usual_folders[i]), F_OK) == 0)
			folder = usual_folders[i];
	path = folder ? fmt("%s/topology.conf", folder) : NULL;
	return path && access(path, F_OK) == 0 ? path : NULL;
}

struct reading {
	struct leaves *leaves;
	struct strings hosts; /* of all switches, so that the limit holds for the file */
	const char *name;     /* of the switch being read; NULL in a block */
	bool has_begun;       /* a switch or a block */
};

static bool take_nodes(struct reading *reading, const char *list, struct error *error)
{
	json_t *by_host = reading->leaves->by_host;
	json_auto_t *name = json_text(reading->name);
	size_t index = reading->hosts.count;

	if (!hostlist_expand(list, &reading->hosts, error))
		return false;
	for (; name && index < reading->hosts.count; index++)
		if (!json_object_get(by_host, reading->hosts.at[index]))
			json_object_set(by_host, reading->hosts.at[index], name);
	return true;
}

static bool take_setting(struct reading *reading, const char *key, const char *value,
			 struct error *error)
{
	static const char known[] =
		"SwitchName Nodes Switches LinkSpeed BlockName BlockSizes RingName";
	const bool is_switch = same_nocase(key, "SwitchName");

	if (!*value)
		return error_set(error, "'%s' has no value", excerpt(key, 40));
	/* Blocks and rings say nothing of leaf switches. */
	if (is_switch || same_nocase(key, "BlockName") || same_nocase(key, "RingName")) {
		reading->name = is_switch ? value : NULL;
		reading->has_begun = true;
		return true;
	}
	/* scontrol show topology gives each switch its level, and all the nodes below it. */
	if (same_nocase(key, "Level") && !same(value, "0"))
		reading->name = NULL;
	if (same_nocase(key, "Nodes"))
		return reading->has_begun ? take_nodes(reading, value, error)
					  : error_set(error, "Nodes must follow a SwitchName");
	return same_nocase(key, "Switches") || same_nocase(key, "LinkSpeed") ||
	       same_nocase(key, "BlockSizes") || same_nocase(key, "Level") ||
	       same_nocase(key, "BlockIndex") || same_nocase(key, "BlockSize") ||
	       error_set(error, "unknown key '%s'; %s", excerpt(key, 40),
			 suggest(key, split(known, " ")));
}

/* Key=value pairs. As in Slurm, there may be spaces around '=' and quotes around the value. */
static bool take_line(struct reading *reading, char *rest, struct error *error)
{
	while (*(rest += strspn(rest, " \t"))) {
		const char *key = keep_text(rest, strcspn(rest, "= \t"));
		const char *value;
		bool is_quoted;

		rest += strlen(key);
		rest += strspn(rest, " \t");
		if (same_nocase(key, "Include"))
			return error_set(error, "Include is not followed; give --topology the "
						"output of scontrol show topology");
		if (*rest++ != '=')
			return error_set(error, "'%s' is not of the form Key=value",
					 excerpt(key, 40));
		rest += strspn(rest, " \t");
		is_quoted = *rest == '"';
		rest += is_quoted;
		value = keep_text(rest, strcspn(rest, is_quoted ? "\"" : " \t"));
		rest += strlen(value);
		if (is_quoted && *rest++ != '"')
			return error_set(error, "a closing quote is missing");
		if (!take_setting(reading, key, value, error))
			return false;
	}
	return true;
}

bool leaves_read(const char *path, struct leaves *leaves, struct error *error)
{
	char *rest = file_read_text(path, LEAVES_MAX_BYTES, error);
	struct reading reading = { leaves };
	size_t number = 0;

	if (!rest)
		return false;
	leaves->by_host = json_object();
	for (char *line; (line = next_joined_line(&rest, &number));) {
		reading.has_begun = false;
		if (!take_line(&reading, line, error)) {
			leaves_release(leaves);
			return error_at(error, fmt("%s:%zu", path, number));
		}
	}
	return true;
}

const char *leaves_switch_of(const struct leaves *leaves, const char *host)
{
	return host ? json_shared_text(json_object_get(leaves->by_host, host)) : NULL;
}

void leaves_add_port(struct leaves *leaves, uint64_t guid, const char *leaf)
{
	if (!leaves->by_guid)
		leaves->by_guid = json_object();
	json_put_text(leaves->by_guid, fmt("%016" PRIx64, guid), leaf);
}

const char *leaves_switch_at(const struct leaves *leaves, const char *guid)
{
	return guid ? json_shared_text(json_object_get(leaves->by_guid, guid)) : NULL;
}

void leaves_release(struct leaves *leaves)
{
	json_decref(leaves->by_host);
	json_decref(leaves->by_guid);
	*leaves = (struct leaves){ 0 };
}
