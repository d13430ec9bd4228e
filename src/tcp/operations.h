/* The operations on an IP interface. Every request has its "address" and "interface" name. */
#pragma once

#include "util/operation.h"

extern const struct operation tcp_operations[];

/* -> the "host", "port" and "ticket" with which one sender can connect. */
bool tcp_listen(const json_t *request, json_t *reply, struct fault *fault);
/*
 * With "peer", a reply of tcp_listen, "count" and "seconds" -> "p50" and "p99" of a small message's
 * round trip, and "bandwidth" in bytes a second. Without, it serves one such sender.
 */
bool tcp_measure(const json_t *request, json_t *reply, struct fault *fault);
