#include "result/collective.h"

static const char columns[] = "size:B count:elements type: redop: root: "
			      "time:us algbw:GB/s busbw:GB/s wrong: "
			      "in_place_time:us in_place_algbw:GB/s in_place_busbw:GB/s "
			      "in_place_wrong:";

struct result collective_result(const char *name, const char *type, const char *gpus, bool sums,
				long root)
{
	struct result result = result_new(STATUS_PASS, fmt("%s: %s", gpus, type), "%s", "");

	result.check = name;
	result.sweep = sweep_new(type, "busbw", columns);
	tag_text(&result.sweep->conditions, "type", type);
	tag_text(&result.details, "type", type);
	tag_text(&result.details, "redop", sums ? "sum" : "none");
	tag_number(&result.details, "root", (double)root);
	return result;
}

struct tags *collective_add_point(struct result *result, size_t bytes, size_t count,
				  struct placement out_of_place, struct placement in_place)
{
	struct tags *point = PUSH(result->sweep->points);

	tag_number(point, "size", (double)bytes);
	tag_number(point, "count", (double)count);
	tag_number(point, "time", out_of_place.microseconds);
	tag_number(point, "algbw", out_of_place.algbw);
	tag_number(point, "busbw", out_of_place.busbw);
	tag_number(point, "wrong", out_of_place.wrong);
	tag_number(point, "in_place_time", in_place.microseconds);
	tag_number(point, "in_place_algbw", in_place.algbw);
	tag_number(point, "in_place_busbw", in_place.busbw);
	tag_number(point, "in_place_wrong", in_place.wrong);
	return point;
}
