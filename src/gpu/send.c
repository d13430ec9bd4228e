/* NCCL's sends between the two ranks of a communicator: by themselves, and beside host copies. */
#include <math.h>
#include <sched.h>

#include "gpu/host_copy.h"
#include "gpu/nccl_log.h"
#include "gpu/operations.h"
#include "gpu/rank.h"
#include "gpu/sustain.h"
#include "util/clock.h"
#include "util/pace.h"

/* A lane is refilled once it has run dry, so a batch must be long against that gap. */
enum {
	MAX_BATCH = 16,
	COPY_BATCH_BYTES = 64 * 1024 * 1024
};

enum phase {
	WARMING,
	ALONE,
	SHARED,
	PHASE_COUNT
};

static struct card_buffer outbox, inbox;
static size_t message_size;

bool send_reserve(const json_t *request, json_t *reply, struct fault *fault)
{
	(void)reply;
	message_size = (size_t)json_get_integer(request, "size");
	return card_reserve(&outbox, message_size, fault) &&
	       card_reserve(&inbox, message_size, fault);
}

static ncclResult_t pass(bool sends)
{
	const int peer = !own_rank.rank;

	return sends ? nccl.ncclSend(device_pointer(outbox.address), message_size, ncclUint8, peer,
				     own_rank.communicator, card.stream)
		     : nccl.ncclRecv(device_pointer(inbox.address), message_size, ncclUint8, peer,
				     own_rank.communicator, card.stream);
}

static bool issue_one_way(void *unused, struct fault *fault)
{
	(void)unused;
	return rank_issued(pass(own_rank.rank == 0), fault);
}

static bool issue_there_and_back(void *unused, struct fault *fault)
{
	return issue_one_way(unused, fault) && rank_issued(pass(own_rank.rank != 0), fault);
}

static bool issue_both_ways(void *unused, struct fault *fault)
{
	ncclResult_t status = nccl.ncclGroupStart();

	(void)unused;
	if (status == ncclSuccess)
		status = pass(true);
	if (status == ncclSuccess)
		status = pass(false);
	return rank_issued(rank_end_group(status), fault);
}

static bool await(void *unused, struct fault *fault)
{
	(void)unused;
	return rank_wait(fault);
}

static const struct transfer one_way = { issue_one_way, await };
static const struct transfer there_and_back = { issue_there_and_back, await };
static const struct transfer both_ways = { issue_both_ways, await };

static uint32_t seed_of(const json_t *request, uint32_t rank)
{
	return 2 * (uint32_t)json_get_integer(request, "seed") + rank;
}

static bool begin(const json_t *request, struct fault *fault)
{
	rank_begin(request, "send");
	return card_run(KERNEL_FILL_PATTERN, outbox.address, message_size,
			seed_of(request, own_rank.rank), NULL, fault);
}

static bool count_wrong(const json_t *request, json_t *reply, struct fault *fault)
{
	uint64_t wrong = 0;

	if (!json_get_flag(request, "unverified") &&
	    !card_run(KERNEL_CHECK_PATTERN, inbox.address, message_size,
		      seed_of(request, !own_rank.rank), &wrong, fault))
		return false;
	json_put_number(reply, "wrong", (double)wrong);
	return true;
}

/* NCCL connects two ranks, and logs how, when they first send to each other. */
bool send_connect(const json_t *request, json_t *reply, struct fault *fault)
{
	if (!send_reserve(request, reply, fault) || !begin(request, fault) ||
	    !pace_run(both_ways, 1, fault))
		return false;
	json_object_set_new(reply, "transports", json_texts(nccl_log_transports()));
	json_object_set_new(reply, "hcas", json_texts(nccl_log_hcas()));
	return true;
}

/*
 * A small send is complete once NCCL has buffered it, so only an answer shows the way's length,
 * or that the other rank has begun.
 */
bool send_measure(const json_t *request, json_t *reply, struct fault *fault)
{
	return begin(request, fault) && pace_run(there_and_back, 1, fault) &&
	       pace_measure(one_way, request, reply, fault) &&
	       pace_measure(there_and_back, request, json_ensure_object(reply, "round_trip"),
			    fault) &&
	       count_wrong(request, reply, fault);
}

/* A stream that is kept busy with one kind of transfer. */
struct lane {
	struct transfer transfer;
	CUstream stream;
	size_t batch;
	size_t issued, done;
	double seconds; /* for one of those done */
};

static CUstream copy_stream;

static bool issue_copy(void *direction, struct fault *fault)
{
	return host_copy_issue(*(enum direction *)direction, copy_stream, fault);
}

/* Notes what a lane that has run dry has done, and issues more, up to `limit` in all. */
static bool tend(struct lane *lane, size_t limit, double start, struct fault *fault)
{
	const CUresult status = driver.cuStreamQuery(lane->stream);

	if (status == CUDA_ERROR_NOT_READY)
		return true;
	if (!driver_check(status, "cuStreamQuery", fault))
		return false;
	if (lane->done < lane->issued)
		lane->seconds = (now() - start) / (double)lane->issued;
	lane->done = lane->issued;
	for (; lane->issued < limit && lane->issued < lane->done + lane->batch; lane->issued++)
		if (!lane->transfer.issue(lane->transfer.user, fault))
			return false;
	return true;
}

/*
 * Runs `count` transfers on a lane, once both ranks are here. A rival is kept busy meanwhile, and
 * its figure is from the batches that it finished in that time, or else from its first.
 */
static bool race(struct lane *lane, size_t count, struct lane *rival, struct fault *fault)
{
	double start;

	if (!pace_run(both_ways, 1, fault))
		return false;
	start = now();
	while (lane->done < count || (rival && !rival->done)) {
		if ((rival && !tend(rival, lane->done < count ? SIZE_MAX : 0, start, fault)) ||
		    !tend(lane, count, start, fault))
			return false;
		if (now() > own_rank.deadline)
			return rank_wait(fault) && fault_set(fault, FAULT_STALLED,
							     "the copies and sends did not finish");
		sched_yield(); /* NCCL's own threads may share this processor */
	}
	return CUDA(fault, cuStreamSynchronize, copy_stream);
}

bool send_contend(const json_t *request, json_t *reply, struct fault *fault)
{
	const size_t count = (size_t)json_get_integer(request, "iterations");
	const size_t warmup = (size_t)json_get_integer(request, "warmup");
	const double batch = fmin(ceil(COPY_BATCH_BYTES / (double)message_size), MAX_BATCH);
	enum direction direction = host_copy_direction(request);
	struct lane copies[PHASE_COUNT];
	struct lane sends[PHASE_COUNT];

	if (!copy_stream && !CUDA(fault, cuStreamCreate, &copy_stream, CU_STREAM_NON_BLOCKING))
		return false;
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
		copies[phase] = (struct lane){ { issue_copy, NULL, &direction },
					       copy_stream,
					       (size_t)fmin(batch, (double)count) };
		sends[phase] = (struct lane){ both_ways, card.stream, MAX_BATCH };
	}
	if (!host_copy_load(direction, fault) || !begin(request, fault) ||
	    !race(&sends[WARMING], warmup, NULL, fault) ||
	    !race(&copies[WARMING], warmup, NULL, fault) ||
	    !race(&copies[ALONE], count, NULL, fault) || !race(&sends[ALONE], count, NULL, fault) ||
	    !race(&sends[SHARED], (size_t)json_get_integer(request, "shared_sends"),
		  &copies[SHARED], fault))
		return false;
	json_put_number(reply, "copy_alone", copies[ALONE].seconds);
	json_put_number(reply, "copy_shared", copies[SHARED].seconds);
	json_put_number(reply, "send_alone", sends[ALONE].seconds);
	json_put_number(reply, "send_shared", sends[SHARED].seconds);
	return count_wrong(request, reply, fault) &&
	       (json_get_flag(request, "unverified") || host_copy_verify(direction, reply, fault));
}
