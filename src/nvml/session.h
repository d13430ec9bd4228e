/* NVML inside its worker: loading it, finding a GPU, and what its error codes amount to. */
#pragma once

#include "nvml/calls.h"
#include "util/library.h"
#include "util/operation.h"

#define NVML_POINTER(name, ...) LIBRARY_FIELD(name)
extern struct nvml_api {
	NVML_CALLS(NVML_POINTER)
	LIBRARY_FIELD(nvmlErrorString)
} nvml;

/* Any function may be missing from an older driver. */
#define NVML(name, ...) (nvml.name ? nvml.name(__VA_ARGS__) : CODE_FUNCTION_NOT_FOUND)

/* Questions to one GPU, whose answers go into a reply. */
struct inquiry {
	struct nvml_device *gpu;
	json_t *reply;
	struct fault *fault;
};

/* Starts on the GPU at the request's "address". The reply has "unlisted" if NVML lacks it. */
bool inquiry_begin(struct inquiry *inquiry, const json_t *request, json_t *reply,
		   struct fault *fault);
/*
 * Whether a call about `topic` succeeded. A code that means a dead GPU becomes the inquiry's fault,
 * an internal error goes into the reply's "unreadable", and "not supported" is passed over.
 */
bool inquiry_accept(struct inquiry *inquiry, const char *topic, enum nvml_code code);
#define ASK(inquiry, topic, name, ...) \
	inquiry_accept(inquiry, topic, NVML(nvmlDevice##name, (inquiry)->gpu, __VA_ARGS__))

/* NAN where there is no answer. */
double inquiry_field(struct inquiry *inquiry, const char *topic, enum nvml_field_id id,
		     unsigned link);
/* Each of these puts an answer into the reply under `key`, and nothing where there is none. */
void inquiry_put_field(struct inquiry *inquiry, const char *key, enum nvml_field_id id);
void inquiry_put_number(struct inquiry *inquiry, const char *key,
			enum nvml_code (*call)(struct nvml_device *, unsigned *));
void inquiry_put_selected(struct inquiry *inquiry, const char *key,
			  enum nvml_code (*call)(struct nvml_device *, unsigned, unsigned *),
			  enum nvml_selector selector);
void inquiry_put_text(struct inquiry *inquiry, const char *key,
		      enum nvml_code (*call)(struct nvml_device *, char *, unsigned));
/* The same for the "mig" mode. */
void inquiry_put_mig(struct inquiry *inquiry);
