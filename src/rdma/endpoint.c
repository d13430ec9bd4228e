/* Opening a port and connecting its queue pairs, as NCCL would. */
#include "rdma/endpoint.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "rdma/operations.h"

enum {
	/* Each half of the region is a multiple of this, which also suits GPU pages. */
	REGION_STEP = 2 * 1024 * 1024,
	/* 268 ms a try. Soft-RoCE takes 7 retries to mean "for ever". */
	ACK_TIMEOUT = 16,
	RETRIES = 6,
	/* For ever: a peer is "not ready" while it pages memory in, and a stall has a deadline. */
	WHILE_NOT_READY = 7,
	NOT_READY_PAUSE = 12, /* 0.64 ms */
	HOP_LIMIT = 255,
	MAX_READ_DEPTH = 16,
	/* Where an InfiniBand GID has the LID by which other subnets reach it, and its subnet. */
	GID_FLID = 4,
	GID_SUBNET = 6,
};

static struct {
	LIST(struct endpoint *)
} endpoints;

struct endpoint *endpoint_of(const json_t *request)
{
	const char *name = fmt("%s:%d:%d:%d", json_get_text(request, "device"),
			       (int)json_get_integer(request, "port"), region_is_on_gpu(request),
			       json_get_flag(request, "on_demand"));
	struct endpoint *endpoint;

	EACH(known, endpoints)
		if (same((*known)->name, name))
			return *known;
	endpoint = *PUSH(endpoints) = keep(1, sizeof(*endpoint));
	endpoint->name = name;
	endpoint->port = (uint8_t)json_get_integer(request, "port");
	return endpoint;
}

static bool open_port(struct endpoint *endpoint, const json_t *request, struct fault *fault)
{
	endpoint->context = verbs_open(json_get_text(request, "device"), fault);
	return endpoint->context &&
	       verbs_query_port(endpoint->context, endpoint->port, &endpoint->attributes, fault);
}

bool rdma_query(const json_t *request, json_t *reply, struct fault *fault)
{
	struct endpoint *endpoint = endpoint_of(request);

	if (!open_port(endpoint, request, fault))
		return false;
	json_put_number(reply, "mtu", verbs_mtu_bytes(endpoint->attributes.active_mtu));
	return true;
}

static bool provide_memory(struct endpoint *endpoint, const json_t *request, struct fault *fault)
{
	size_t size = (size_t)json_get_integer(request, "size");
	size_t half = (size + REGION_STEP - 1) / REGION_STEP * REGION_STEP;

	endpoint->message_size = size;
	if (!endpoint->domain)
		endpoint->domain = verbs.ibv_alloc_pd(endpoint->context);
	if (!endpoint->domain)
		return verbs_failed("ibv_alloc_pd", errno, fault);
	return (endpoint->region.registration && endpoint->region.size >= 2 * half) ||
	       region_create(&endpoint->region, endpoint->domain, 2 * half, request, fault);
}

static bool find_read_depth(struct endpoint *endpoint, const json_t *request, struct fault *fault)
{
	struct ibv_device_attr device = { 0 };
	const int number = json_get_flag(request, "readable")
				   ? verbs.ibv_query_device(endpoint->context, &device)
				   : 0;
	const double depth = fmin(device.max_qp_rd_atom, device.max_qp_init_rd_atom);

	endpoint->read_depth = (uint8_t)fmax(fmin(depth, MAX_READ_DEPTH), 1);
	return !number || verbs_failed("ibv_query_device", number, fault);
}

/* A new completion queue too, so that nothing from a broken connection turns up later. */
static bool start_afresh(struct endpoint *endpoint, int queue_pairs, struct fault *fault)
{
	EACH(connection, endpoint->connections)
		verbs.ibv_destroy_qp(connection->queue_pair);
	endpoint->connections.count = 0;
	if (endpoint->completions)
		verbs.ibv_destroy_cq(endpoint->completions);
	endpoint->completions = verbs.ibv_create_cq(
		endpoint->context, ENDPOINT_MAX_WINDOW + queue_pairs, NULL, NULL, 0);
	return endpoint->completions || verbs_failed("ibv_create_cq", errno, fault);
}

static bool add_queue_pair(struct endpoint *endpoint, uint16_t pkey_index, struct fault *fault)
{
	struct ibv_qp_init_attr wishes = {
		.send_cq = endpoint->completions,
		.recv_cq = endpoint->completions,
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = ENDPOINT_MAX_WINDOW,
			 .max_recv_wr = 1,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
	};
	struct ibv_qp_attr initial = {
		.qp_state = IBV_QPS_INIT,
		.pkey_index = pkey_index,
		.port_num = endpoint->port,
		.qp_access_flags = endpoint->region.rights &
				   (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ),
	};
	struct ibv_qp *queue_pair = verbs.ibv_create_qp(endpoint->domain, &wishes);
	int number;

	if (!queue_pair)
		return verbs_failed("ibv_create_qp", errno, fault);
	*PUSH(endpoint->connections) = (struct connection){ .queue_pair = queue_pair };
	number = verbs.ibv_modify_qp(queue_pair, &initial,
				     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
					     IBV_QP_ACCESS_FLAGS);
	return !number || verbs_failed("ibv_modify_qp", number, fault);
}

/* The call returns -1 for any failure, and need not set errno. */
static bool read_gid(struct endpoint *endpoint, int index, struct fault *fault)
{
	endpoint->gid_index = index;
	if (index >= endpoint->attributes.gid_tbl_len)
		return fault_set(fault, FAULT_JOB, "there is no GID %d in a table of %d", index,
				 endpoint->attributes.gid_tbl_len);
	errno = EIO;
	return verbs.ibv_query_gid(endpoint->context, endpoint->port, index, &endpoint->gid) == 0 ||
	       verbs_failed("ibv_query_gid", errno, fault);
}

bool rdma_prepare(const json_t *request, json_t *reply, struct fault *fault)
{
	int queue_pairs = (int)json_get_integer(request, "queue_pairs");
	struct endpoint *endpoint = endpoint_of(request);
	const struct region *region = &endpoint->region;

	if (!open_port(endpoint, request, fault) ||
	    !read_gid(endpoint, (int)json_get_integer(request, "gid_index"), fault) ||
	    !provide_memory(endpoint, request, fault) ||
	    !find_read_depth(endpoint, request, fault) ||
	    !start_afresh(endpoint, queue_pairs, fault))
		return false;

	json_put_text(reply, "route", region->route);
	json_object_set_new(reply, "addresses", json_array());
	for (int i = 0; i < queue_pairs; i++) {
		uint64_t inbox = region->address + region->size / 2;
		json_t *address;

		if (!add_queue_pair(endpoint, (uint16_t)json_get_integer(request, "pkey_index"),
				    fault))
			return false;
		address = json_pack("{s:i, s:i, s:I, s:I, s:I}", "lid", endpoint->attributes.lid,
				    "mtu", endpoint->attributes.active_mtu, "queue_pair",
				    (json_int_t)endpoint->connections.at[i].queue_pair->qp_num,
				    "key", (json_int_t)region->registration->rkey, "memory",
				    (json_int_t)inbox);
		json_put_bytes(address, "gid", &endpoint->gid, sizeof(endpoint->gid));
		if (json_get_flag(request, "readable"))
			json_object_update_new(address,
					       json_pack("{s:I, s:i}", "outbox",
							 (json_int_t)region->address, "read_depth",
							 endpoint->read_depth));
		json_array_append_new(json_object_get(reply, "addresses"), address);
	}
	return true;
}

/* The job's setting, unless a benchmark has chosen another. */
static uint8_t path_setting(const json_t *request, const char *name)
{
	const json_t *chosen = json_object_get(request, "chosen");

	return (uint8_t)json_get_integer(json_object_get(chosen, name) ? chosen : request, name);
}

static uint16_t gid_part(const union ibv_gid *gid, size_t offset)
{
	return (uint16_t)(gid->raw[offset] << 8 | gid->raw[offset + 1]);
}

/* A LID means nothing in another InfiniBand subnet: the way there leads through a router. */
static struct ibv_ah_attr route_to(const struct endpoint *endpoint, const json_t *peer,
				   const json_t *request)
{
	const struct ibv_port_attr *own = &endpoint->attributes;
	struct ibv_ah_attr route = {
		.dlid = (uint16_t)json_get_integer(peer, "lid"),
		.sl = path_setting(request, "service_level"),
		.port_num = endpoint->port,
		.is_global = (own->flags & IBV_QPF_GRH_REQUIRED) != 0,
		.grh = { .sgid_index = (uint8_t)endpoint->gid_index, .hop_limit = HOP_LIMIT },
	};
	union ibv_gid *target = &route.grh.dgid;

	json_get_bytes(peer, "gid", target, sizeof(*target));
	if (own->link_layer == IBV_LINK_LAYER_ETHERNET) {
		route.is_global = true;
		route.grh.traffic_class = path_setting(request, "traffic_class");
	} else if (gid_part(target, GID_SUBNET) != gid_part(&endpoint->gid, GID_SUBNET)) {
		route.is_global = true;
		if (gid_part(target, GID_FLID))
			route.dlid = gid_part(target, GID_FLID);
	}
	return route;
}

static void plan_path(const struct endpoint *endpoint, struct connection *connection,
		      const json_t *peer, const json_t *request)
{
	const struct ibv_port_attr *own = &endpoint->attributes;
	enum ibv_mtu mtu = (enum ibv_mtu)json_get_integer(peer, "mtu");
	json_int_t max_mtu = json_get_integer(request, "max_mtu");

	while (mtu > own->active_mtu || (max_mtu && verbs_mtu_bytes(mtu) > max_mtu))
		mtu--;
	connection->remote_address = (uint64_t)json_get_integer(peer, "memory");
	connection->remote_outbox = (uint64_t)json_get_integer(peer, "outbox");
	connection->remote_key = (uint32_t)json_get_integer(peer, "key");
	connection->path = (struct ibv_qp_attr){
		.qp_state = IBV_QPS_RTR,
		.path_mtu = mtu,
		.dest_qp_num = (uint32_t)json_get_integer(peer, "queue_pair"),
		.max_dest_rd_atomic = endpoint->read_depth,
		.max_rd_atomic =
			(uint8_t)fmin(endpoint->read_depth, json_get_number(peer, "read_depth")),
		.min_rnr_timer = NOT_READY_PAUSE,
		.ah_attr = route_to(endpoint, peer, request),
	};
}

static void *connect_one(void *argument)
{
	struct connection *connection = argument;
	struct ibv_qp_attr sending = {
		.qp_state = IBV_QPS_RTS,
		.timeout = ACK_TIMEOUT,
		.retry_cnt = RETRIES,
		.rnr_retry = WHILE_NOT_READY,
		.max_rd_atomic = connection->path.max_rd_atomic,
	};

	connection->error = verbs.ibv_modify_qp(
		connection->queue_pair, &connection->path,
		IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	if (!connection->error)
		connection->error = verbs.ibv_modify_qp(
			connection->queue_pair, &sending,
			IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
	connection->connected = !connection->error;
	return NULL;
}

/* On RoCE each unreachable peer blocks for a second of ARP, so they wait side by side. */
bool rdma_connect(const json_t *request, json_t *reply, struct fault *fault)
{
	struct endpoint *endpoint = endpoint_of(request);
	size_t count = endpoint->connections.count;
	pthread_t *threads = keep(count, sizeof(*threads));
	size_t started = 0;

	(void)fault;
	for (size_t i = 0; i < count; i++) {
		const json_t *peer = json_array_get(json_object_get(request, "peers"), i);
		struct connection *connection = &endpoint->connections.at[i];

		if (!json_is_object(peer))
			continue;
		plan_path(endpoint, connection, peer, request);
		json_put_number(reply, "mtu", verbs_mtu_bytes(connection->path.path_mtu));
		json_put_number(reply, "service_level", connection->path.ah_attr.sl);
		json_put_number(reply, "traffic_class", connection->path.ah_attr.grh.traffic_class);
		if (count > 1 &&
		    pthread_create(&threads[started], NULL, connect_one, connection) == 0)
			started++;
		else
			connect_one(connection);
	}
	while (started > 0)
		pthread_join(threads[--started], NULL);
	EACH(connection, endpoint->connections)
		if (connection->error)
			json_put_text(reply, "error", strerror(connection->error));
	return true;
}
