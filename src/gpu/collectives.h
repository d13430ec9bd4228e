/* The collectives and their types, with nccl-tests' sizes and formulas. It needs no CUDA. */
#pragma once

#include "gpu/elements.h"
#include "util/text.h"

/* Each is a check, a benchmark and the operation "nccl.NAME". */
#define COLLECTIVES(X) X(all_reduce) OTHER_COLLECTIVES(X)
#define OTHER_COLLECTIVES(X) \
	X(all_reduce_bias)   \
	X(all_gather)        \
	X(reduce_scatter)    \
	X(alltoall)          \
	X(alltoallv)         \
	X(broadcast)         \
	X(gather)            \
	X(reduce)            \
	X(scatter)           \
	X(sendrecv)

#define COLLECTIVE_ID(name) COLLECTIVE_##name,
enum collective_id {
	COLLECTIVES(COLLECTIVE_ID) COLLECTIVE_COUNT
};

/* What goes where. Sizes, placement and the expected output all follow from these. */
struct collective {
	const char *name;
	enum collective_id id;
	bool sums;          /* the output adds up all ranks' inputs */
	bool splits;        /* the input has a piece for each rank */
	bool joins;         /* the output has a piece from each rank */
	bool root_sends;    /* only the root has an input */
	bool root_receives; /* only the root has an output */
	bool adds_bias;
	bool is_uneven; /* a piece grows with the distance from its sender to its receiver */
	bool exchanges; /* in place it overwrites what it has yet to send, so that is only timed */
};

extern const struct collective collectives[COLLECTIVE_COUNT];
/* NULL for any other name. */
const struct collective *collective_named(const char *name);

struct data_type {
	const char *name;
	const char *aliases; /* separated by spaces */
	int code;            /* NCCL's */
	struct encoding encoding;
	int first_release; /* of NCCL; 0 for any */
	int first_to_add;  /* the compute capability that NCCL needs to add them up */
};

/* Ended by an entry with no name. */
extern const struct data_type data_types[];
/* By its name or an alias, in any letter case; or NULL. */
const struct data_type *data_type_named(const char *name);

/* The message that a requested size comes to. */
struct message_size {
	size_t count; /* the elements that NCCL is told of */
	size_t bytes; /* in the larger of a rank's two buffers */
};

struct message_size collective_size(const struct collective *collective,
				    const struct data_type *type, size_t ranks, size_t requested);
/* The elements that a rank sends to the one `distance` after it. */
size_t collective_piece(const struct collective *collective, const struct data_type *type,
			size_t ranks, size_t count, size_t distance);
/* That rank where the collective has a root, else -1. */
long collective_root(const struct collective *collective, long rank);
/* How many of the message's size a rank needs. */
size_t collective_buffers(const struct collective *collective);
/* Bus bandwidth over algorithm bandwidth. */
double collective_bus_factor(const struct collective *collective, size_t ranks);
/* The seconds that one operation is taken to need before any has been timed. */
double collective_worst_seconds(size_t bytes);
