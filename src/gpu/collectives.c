#include "gpu/collectives.h"

#include "gpu/platform.h"

enum {
	PIECE_ALIGNMENT = 16,
	FIRST_WITH_FP8 = BY_VENDOR(22400, 22105)
};

/* Through sockets, on a card that the ranks share. */
static const double slowest_start = 5e-3;
static const double slowest_bandwidth = 0.5e9;

#define ENTRY(name, ...) [COLLECTIVE_##name] = { #name, COLLECTIVE_##name, __VA_ARGS__ }

const struct collective collectives[COLLECTIVE_COUNT] = {
	ENTRY(all_reduce, .sums = true),
	ENTRY(all_reduce_bias, .sums = true, .adds_bias = true),
	ENTRY(all_gather, .joins = true),
	ENTRY(reduce_scatter, .sums = true, .splits = true),
	ENTRY(alltoall, .splits = true, .joins = true, .exchanges = true),
	ENTRY(alltoallv, .splits = true, .joins = true, .exchanges = true, .is_uneven = true),
	ENTRY(broadcast, .root_sends = true),
	ENTRY(gather, .joins = true, .root_receives = true),
	ENTRY(reduce, .sums = true, .root_receives = true),
	ENTRY(scatter, .splits = true, .root_sends = true),
	ENTRY(sendrecv, .exchanges = true),
};

const struct data_type data_types[] = {
	{ "float", "float32 fp32", 7, { 4, 8 } },
	{ "bfloat16", "bf16", 9, { 2, 8 }, 21000 },
	{ "half", "float16 fp16", 6, { 2, 5 } },
	{ "fp8_e5m2", "f8e5m2", 11, { 1, 5 }, FIRST_WITH_FP8, 90 },
	{ "fp8_e4m3", "f8e4m3", 10, { 1, 4 }, FIRST_WITH_FP8, 90 },
	{ "double", "float64 fp64", 8, { 8, 11 } },
	{ "int8", "char", 0, { 1 } },
	{ "uint8", "", 1, { 1 } },
	{ "int32", "int", 2, { 4 } },
	{ "uint32", "", 3, { 4 } },
	{ "int64", "", 4, { 8 } },
	{ "uint64", "", 5, { 8 } },
	{ 0 },
};

const struct collective *collective_named(const char *name)
{
	for (size_t i = 0; i < COUNT(collectives); i++)
		if (same(collectives[i].name, name))
			return &collectives[i];
	return NULL;
}

const struct data_type *data_type_named(const char *name)
{
	for (const struct data_type *type = data_types; name && type->name; type++)
		if (same_nocase(type->name, name) ||
		    strings_have(split(type->aliases, " "), lowered(name)))
			return type;
	return NULL;
}

static size_t aligned_count(const struct data_type *type, size_t bytes)
{
	return (bytes - bytes % PIECE_ALIGNMENT) / type->encoding.bytes;
}

size_t collective_piece(const struct collective *collective, const struct data_type *type,
			size_t ranks, size_t count, size_t distance)
{
	const double total = (double)(count * ranks * type->encoding.bytes);
	const double all_distances = (double)(ranks * (ranks - 1)) / 2;

	if (!collective->is_uneven || ranks == 1)
		return count;
	return aligned_count(type, (size_t)((double)distance * total / all_distances));
}

struct message_size collective_size(const struct collective *collective,
				    const struct data_type *type, size_t ranks, size_t requested)
{
	struct message_size size = { requested / type->encoding.bytes };

	if (!collective->splits && !collective->joins)
		return (struct message_size){ size.count, size.count * type->encoding.bytes };
	size.count = aligned_count(type, requested / ranks);
	for (size_t distance = 0; distance < ranks; distance++)
		size.bytes += collective_piece(collective, type, ranks, size.count, distance) *
			      type->encoding.bytes;
	return size;
}

long collective_root(const struct collective *collective, long rank)
{
	return collective->root_sends || collective->root_receives ? rank : -1;
}

size_t collective_buffers(const struct collective *collective)
{
	return collective->adds_bias ? 3 : 2;
}

double collective_bus_factor(const struct collective *collective, size_t ranks)
{
	const double others = (double)(ranks - 1) / (double)ranks;

	if (collective->splits || collective->joins)
		return others;
	return collective->sums && !collective->root_receives ? 2 * others : 1;
}

double collective_worst_seconds(size_t bytes)
{
	return slowest_start + (double)bytes / slowest_bandwidth;
}
