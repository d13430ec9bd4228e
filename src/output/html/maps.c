/* The heat maps that a report's results make: pairs of devices, and hosts by rail. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "output/html/heat.h"

enum {
	MAX_PAIR_MAPS = 6,
	MAX_ENDS = 32
};

static const char *end_of(const struct metric *metric, const char *from_or_to)
{
	return tag_text_or(metric->conditions, from_or_to, NULL);
}

/* MAX_ENDS for a name that is not listed. */
static size_t index_of(struct strings names, const char *name)
{
	EACH(own, names)
		if (same(*own, name))
			return (size_t)(own - names.at);
	return MAX_ENDS;
}

static void add_end(struct strings *names, const char *name)
{
	if (names->count < MAX_ENDS)
		strings_add(names, name);
}

static bool is_of_pair(const struct metric *metric)
{
	return same(metric->name, "bandwidth") && end_of(metric, "from") && end_of(metric, "to");
}

static struct heat_map pair_map(struct results results)
{
	struct heat_map map = {
		.title = fmt("%s %s", results.at[0].host, results.at[0].check),
		.legend = "from row to column",
	};
	struct metrics pairs = { 0 };

	EACH(result, results)
		EACH(metric, result->metrics)
			if (is_of_pair(metric))
				*PUSH(pairs) = *metric;
	EACH(metric, pairs) {
		add_end(&map.rows, end_of(metric, "from"));
		add_end(&map.rows, end_of(metric, "to"));
		map.unit = metric->unit;
	}
	strings_sort(map.rows);
	map.columns = map.rows;
	heat_map_begin(&map);
	EACH(metric, pairs) {
		const size_t from = index_of(map.rows, end_of(metric, "from"));
		const size_t to = index_of(map.rows, end_of(metric, "to"));
		enum bound bound;

		if (from < MAX_ENDS && to < MAX_ENDS)
			heat_map_put(
				&map, from, to,
				(struct heat_cell){ metric->value, metric_status(metric, &bound) });
	}
	return map;
}

static bool has_pair(const struct result *result)
{
	EACH(metric, result->metrics)
		if (is_of_pair(metric))
			return true;
	return false;
}

/* Of many hosts, only those with something to show. */
void html_pair_maps(FILE *out, struct result_groups hosts)
{
	struct results with_pairs = { 0 };
	struct result_groups maps;
	size_t count = 0;

	EACH(results, hosts)
		EACH(result, *results)
			if (has_pair(result) && !tag_find(result->details, "across"))
				*PUSH(with_pairs) = *result;
	maps = results_grouped(with_pairs, result_check_key);
	EACH(results, maps) {
		struct heat_map map;

		if (hosts.count > 1 && results_status(*results) <= STATUS_PASS)
			continue;
		if (++count > MAX_PAIR_MAPS)
			continue;
		if (count == 1)
			fputs("<h2>Pairs of devices</h2>\n<div class=\"figures\">\n", out);
		map = pair_map(*results);
		heat_map_write(out, &map);
	}
	if (count)
		fputs("</div>\n", out);
	html_left_out(out, count, MAX_PAIR_MAPS, "with findings");
}

static int by_name(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static struct strings hosts_on(const json_t *rails)
{
	json_auto_t *seen = json_object();
	struct strings hosts = { 0 };
	const json_t *rail;
	size_t index;

	json_array_foreach(rails, index, rail) {
		const struct strings names = json_get_texts(rail, "nodes");

		EACH(name, names) {
			if (!json_object_get(seen, *name))
				*PUSH(hosts) = *name;
			json_put_flag(seen, *name, true);
		}
	}
	SORT(hosts, by_name);
	return hosts;
}

/* `findings` has the status of each port that has one, by "host port". */
static void put_rail(const struct heat_map *map, const json_t *rail, const json_t *findings)
{
	const struct strings hosts = json_get_texts(rail, "nodes");
	const struct strings ports = json_get_texts(rail, "ports");
	const size_t column = index_of(map->columns, json_get_text(rail, "name"));

	for (size_t i = 0; i < hosts.count && i < ports.count && column < MAX_ENDS; i++) {
		const json_t *figure = json_array_get(json_object_get(rail, "bandwidth"), i);
		const char **row =
			bsearch(&hosts.at[i], map->rows.at, map->rows.count, sizeof(*row), by_name);
		const struct heat_cell cell = {
			json_is_number(figure) ? json_number_value(figure) : NAN,
			(enum status)json_get_integer(findings,
						      fmt("%s %s", hosts.at[i], ports.at[i])),
		};

		if (row)
			heat_map_put(map, (size_t)(row - map->rows.at), column, cell);
	}
}

void html_rail_map(FILE *out, const struct report *report)
{
	const json_t *rails = json_object_get(report->inventory, "rails");
	struct heat_map map = { "RDMA bandwidth", "findings are outlined", "Gb/s",
				hosts_on(rails) };
	json_auto_t *findings = json_object();
	const json_t *rail;
	size_t index;

	if (!map.rows.count)
		return;
	EACH(result, report->results) {
		const char *port = result->status > STATUS_PASS && same(result->check, "rdma")
					   ? valid_utf8(fmt("%s %s", result->host, result->subject))
					   : NULL;

		if (port && result->status > json_get_integer(findings, port))
			json_put_number(findings, port, result->status);
	}
	json_array_foreach(rails, index, rail)
		if (json_get_text(rail, "name"))
			add_end(&map.columns, json_get_text(rail, "name"));
	heat_map_begin(&map);
	json_array_foreach(rails, index, rail)
		put_rail(&map, rail, findings);
	fputs("<h2>Hosts by rail</h2>\n", out);
	heat_map_write(out, &map);
}
