/* CUDA's driver library, or HIP's runtime in its shape, loaded by the worker that needs it. */
#pragma once

#ifdef HAVE_HIP
#include "gpu/hip.h"
#else
#include <cuda.h>
#endif

#include "gpu/platform.h"
#include "util/library.h"
#include "util/operation.h"

#define DRIVER_CALLS(X)             \
	X(cuCtxSetCurrent)          \
	X(cuDeviceGet)              \
	X(cuDeviceGetAttribute)     \
	X(cuDeviceGetByPCIBusId)    \
	X(cuDeviceGetCount)         \
	X(cuDeviceGetName)          \
	X(cuDeviceGetP2PAttribute)  \
	X(cuDeviceGetPCIBusId)      \
	X(cuDeviceGetUuid)          \
	X(cuDevicePrimaryCtxRetain) \
	X(cuDriverGetVersion)       \
	X(cuGetErrorName)           \
	X(cuInit)                   \
	X(cuIpcGetMemHandle)        \
	X(cuIpcOpenMemHandle)       \
	X(cuLaunchKernel)           \
	X(cuMemAlloc)               \
	X(cuMemFree)                \
	X(cuMemFreeHost)            \
	X(cuMemGetInfo)             \
	X(cuMemHostAlloc)           \
	X(cuMemcpyDtoDAsync)        \
	X(cuMemcpyDtoH)             \
	X(cuMemcpyDtoHAsync)        \
	X(cuMemcpyHtoDAsync)        \
	X(cuMemsetD32Async)         \
	X(cuModuleGetFunction)      \
	X(cuModuleLoadData)         \
	X(cuStreamCreate)           \
	X(cuStreamQuery)            \
	X(cuStreamSynchronize)

struct driver {
	DRIVER_CALLS(LIBRARY_FIELD)
	LIBRARY_FIELD(cuMemGetHandleForAddressRange) /* NULL before CUDA 11.7 */
};

extern struct driver driver;

/* Loads and initialises the driver, once. */
bool driver_start(struct fault *fault);
/* Turns an error into a fault, by whose doing it most likely is. */
bool driver_check(CUresult status, const char *call, struct fault *fault);
#define CUDA(fault, call, ...) driver_check(driver.call(__VA_ARGS__), #call, fault)

/* Libraries take device addresses as pointers. */
static inline void *device_pointer(CUdeviceptr address)
{
	return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* 0 where the driver does not know the attribute. */
int driver_attribute(CUdevice device, CUdevice_attribute attribute);
/* False once it has failed for another reason: a 0 from it would switch limits off. */
bool driver_attributes_held(struct fault *fault);
