/* Each collective as the NCCL calls that nccl-tests makes for it. */
#include "gpu/collective_call.h"

static ncclResult_t send_to(const struct call *call, uint32_t peer, CUdeviceptr *input)
{
	const size_t count = call_piece(call, own_rank.rank, peer);
	const void *data = device_pointer(*input);

	*input += count * call->type->encoding.bytes;
	return count ? nccl.ncclSend(data, count, call->type->code, (int)peer,
				     own_rank.communicator, card.stream)
		     : ncclSuccess;
}

static ncclResult_t receive_from(const struct call *call, uint32_t peer, CUdeviceptr *output)
{
	const size_t count = call_piece(call, peer, own_rank.rank);
	void *data = device_pointer(*output);

	*output += count * call->type->encoding.bytes;
	return count ? nccl.ncclRecv(data, count, call->type->code, (int)peer,
				     own_rank.communicator, card.stream)
		     : ncclSuccess;
}

static bool passes(const struct call *call, uint32_t sender, uint32_t receiver)
{
	const struct collective *collective = call->collective;

	if (collective->root_sends || collective->root_receives)
		return call->root == (collective->root_sends ? sender : receiver);
	return collective->splits || receiver == (sender + 1) % own_rank.ranks;
}

static ncclResult_t send_and_receive(const struct call *call)
{
	CUdeviceptr input = call->input;
	CUdeviceptr output = call->output;
	ncclResult_t status = nccl.ncclGroupStart();

	for (uint32_t peer = 0; peer < own_rank.ranks && status == ncclSuccess; peer++) {
		if (passes(call, own_rank.rank, peer))
			status = send_to(call, peer, &input);
		if (passes(call, peer, own_rank.rank) && status == ncclSuccess)
			status = receive_from(call, peer, &output);
	}
	return rank_end_group(status);
}

static ncclResult_t enqueue(const struct call *call)
{
	const void *input = device_pointer(call->input);
	void *output = device_pointer(call->output);
	const ncclDataType_t type = call->type->code;
	const enum collective_id id = call->collective->id;
	ncclComm_t ranks = own_rank.communicator;
	const size_t count = call->count;
	const int root = (int)call->root;

	if (id == COLLECTIVE_all_reduce_bias && nccl.ncclAllReduceWithBias)
		return nccl.ncclAllReduceWithBias(input, output, count, type, ncclSum, ranks,
						  card.stream, device_pointer(call->bias));
	if (id == COLLECTIVE_all_reduce || id == COLLECTIVE_all_reduce_bias)
		return nccl.ncclAllReduce(input, output, count, type, ncclSum, ranks, card.stream);
	if (id == COLLECTIVE_all_gather)
		return nccl.ncclAllGather(input, output, count, type, ranks, card.stream);
	if (id == COLLECTIVE_reduce_scatter)
		return nccl.ncclReduceScatter(input, output, count, type, ncclSum, ranks,
					      card.stream);
	if (id == COLLECTIVE_broadcast)
		return nccl.ncclBroadcast(input, output, count, type, root, ranks, card.stream);
	if (id == COLLECTIVE_reduce)
		return nccl.ncclReduce(input, output, count, type, ncclSum, root, ranks,
				       card.stream);
	if (id == COLLECTIVE_alltoall && nccl.ncclAlltoAll)
		return nccl.ncclAlltoAll(input, output, count, type, ranks, card.stream);
	if (id == COLLECTIVE_gather && nccl.ncclGather)
		return nccl.ncclGather(input, output, count, type, root, ranks, card.stream);
	if (id == COLLECTIVE_scatter && nccl.ncclScatter)
		return nccl.ncclScatter(input, output, count, type, root, ranks, card.stream);
	return send_and_receive(call);
}

bool call_issue(const struct call *call, struct fault *fault)
{
	const size_t bytes = call->count * call->type->encoding.bytes;
	struct bias bias = { (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t),
			     device_pointer(call->bias), call->type->encoding };

	return rank_issued(enqueue(call), fault) &&
	       (!call->collective->adds_bias || nccl.ncclAllReduceWithBias ||
		card_launch(KERNEL_ADD_BIAS, call->output, bytes, &bias, fault));
}
