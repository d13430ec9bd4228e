/*
 * The part of CUDA's driver API that the engines use, made of HIP's. It stands where cuda.h does.
 * A call that is added to DRIVER_CALLS needs a line in HIP_CALLS.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <hip/hip_runtime_api.h>

#include "util/operation.h"

typedef hipError_t CUresult;
typedef hipDevice_t CUdevice, CUcontext;
typedef uintptr_t CUdeviceptr;
typedef hipStream_t CUstream, cudaStream_t;
typedef hipModule_t CUmodule;
typedef hipFunction_t CUfunction;
typedef hipIpcMemHandle_t CUipcMemHandle;
typedef hipUUID CUuuid;
typedef hipDeviceP2PAttr CUdevice_P2PAttribute;
typedef int CUdevice_attribute;

#define CUDA_SUCCESS hipSuccess
#define CUDA_ERROR_INVALID_DEVICE hipErrorInvalidDevice
#define CUDA_ERROR_INVALID_IMAGE hipErrorInvalidImage
#define CUDA_ERROR_INVALID_VALUE hipErrorInvalidValue
#define CUDA_ERROR_NO_BINARY_FOR_GPU hipErrorNoBinaryForGpu
#define CUDA_ERROR_NO_DEVICE hipErrorNoDevice
#define CUDA_ERROR_NOT_READY hipErrorNotReady
#define CUDA_ERROR_NOT_SUPPORTED hipErrorNotSupported
#define CUDA_ERROR_OPERATING_SYSTEM hipErrorOperatingSystem
#define CUDA_ERROR_OUT_OF_MEMORY hipErrorOutOfMemory
#define CUDA_ERROR_PEER_ACCESS_UNSUPPORTED hipErrorPeerAccessUnsupported

#define CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR hipDeviceAttributeComputeCapabilityMajor
#define CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR hipDeviceAttributeComputeCapabilityMinor
#define CU_DEVICE_ATTRIBUTE_INTEGRATED hipDeviceAttributeIntegrated
#define CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT hipDeviceAttributeMultiprocessorCount
#define CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED hipDevP2PAttrAccessSupported
#define CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED hipDevP2PAttrNativeAtomicSupported
#define CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK hipDevP2PAttrPerformanceRank
#define CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS hipIpcMemLazyEnablePeerAccess
#define CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD 1
#define CU_STREAM_NON_BLOCKING hipStreamNonBlocking

/* HIP is not asked these. Its clocks would give nominal rates by NVIDIA's formulas. */
enum {
	ATTRIBUTE_TRUE = -1,
	ATTRIBUTE_UNKNOWN = -2
};
#define CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED ATTRIBUTE_TRUE
#define CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED ATTRIBUTE_TRUE
#define CU_DEVICE_ATTRIBUTE_CLOCK_RATE ATTRIBUTE_UNKNOWN
#define CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE ATTRIBUTE_UNKNOWN
#define CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH ATTRIBUTE_UNKNOWN

/* CUDA's call and its parameters, then HIP's and its arguments. */
/* clang-format off */
#define HIP_CALLS(X) \
	X(cuCtxSetCurrent, (CUcontext context), hipSetDevice, (context)) \
	X(cuDeviceGet, (CUdevice *device, int ordinal), hipDeviceGet, (device, ordinal)) \
	X(cuDeviceGetByPCIBusId, (CUdevice *device, const char *address), \
	  hipDeviceGetByPCIBusId, (device, address)) \
	X(cuDeviceGetCount, (int *count), hipGetDeviceCount, (count)) \
	X(cuDeviceGetName, (char *name, int size, CUdevice device), \
	  hipDeviceGetName, (name, size, device)) \
	X(cuDeviceGetPCIBusId, (char *address, int size, CUdevice device), \
	  hipDeviceGetPCIBusId, (address, size, device)) \
	X(cuDeviceGetUuid, (CUuuid *uuid, CUdevice device), hipDeviceGetUuid, (uuid, device)) \
	X(cuDriverGetVersion, (int *version), hipRuntimeGetVersion, (version)) \
	X(cuInit, (unsigned flags), hipInit, (flags)) \
	X(cuIpcGetMemHandle, (CUipcMemHandle *handle, CUdeviceptr address), \
	  hipIpcGetMemHandle, (handle, device_pointer(address))) \
	X(cuIpcOpenMemHandle, (CUdeviceptr *address, CUipcMemHandle handle, unsigned flags), \
	  hipIpcOpenMemHandle, ((void **)address, handle, flags)) \
	X(cuLaunchKernel, (CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, \
			   unsigned x, unsigned y, unsigned z, unsigned shared, CUstream stream, \
			   void **arguments, void **extra), \
	  hipModuleLaunchKernel, (kernel, grid_x, grid_y, grid_z, x, y, z, shared, stream, \
				  arguments, extra)) \
	X(cuMemAlloc, (CUdeviceptr *address, size_t size), hipMalloc, ((void **)address, size)) \
	X(cuMemFree, (CUdeviceptr address), hipFree, (device_pointer(address))) \
	X(cuMemFreeHost, (void *address), hipHostFree, (address)) \
	X(cuMemGetInfo, (size_t *left, size_t *total), hipMemGetInfo, (left, total)) \
	X(cuMemHostAlloc, (void **address, size_t size, unsigned flags), \
	  hipHostMalloc, (address, size, flags)) \
	X(cuMemcpyDtoDAsync, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream), \
	  hipMemcpyDtoDAsync, (device_pointer(to), device_pointer(from), size, stream)) \
	X(cuMemcpyDtoH, (void *to, CUdeviceptr from, size_t size), \
	  hipMemcpyDtoH, (to, device_pointer(from), size)) \
	X(cuMemcpyDtoHAsync, (void *to, CUdeviceptr from, size_t size, CUstream stream), \
	  hipMemcpyDtoHAsync, (to, device_pointer(from), size, stream)) \
	X(cuMemcpyHtoDAsync, (CUdeviceptr to, const void *from, size_t size, CUstream stream), \
	  hipMemcpyHtoDAsync, (device_pointer(to), (void *)from, size, stream)) \
	X(cuMemsetD32Async, (CUdeviceptr to, unsigned value, size_t count, CUstream stream), \
	  hipMemsetD32Async, (device_pointer(to), (int)value, count, stream)) \
	X(cuModuleGetFunction, (CUfunction *kernel, CUmodule module, const char *name), \
	  hipModuleGetFunction, (kernel, module, name)) \
	X(cuModuleLoadData, (CUmodule *module, const void *image), \
	  hipModuleLoadData, (module, image)) \
	X(cuStreamCreate, (CUstream *stream, unsigned flags), \
	  hipStreamCreateWithFlags, (stream, flags)) \
	X(cuStreamQuery, (CUstream stream), hipStreamQuery, (stream)) \
	X(cuStreamSynchronize, (CUstream stream), hipStreamSynchronize, (stream))
/* clang-format on */

#define HIP_PROTOTYPE(call, parameters, hip_call, arguments) CUresult call parameters;
HIP_CALLS(HIP_PROTOTYPE)

/* Those that take more than a line. */
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device);
CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, CUdevice from,
				 CUdevice to);
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device);
CUresult cuGetErrorName(CUresult error, const char **name);
CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr address, size_t size, int type,
				       unsigned long long flags);

/* Loads HIP's runtime, and fills in `driver`. */
bool hip_load(struct fault *fault);
/* HIP's name for one of these calls. */
const char *hip_call_name(const char *call);
