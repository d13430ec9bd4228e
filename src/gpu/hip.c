#include "gpu/driver.h"

#define QUOTE_VALUE(macro) LIBRARY_QUOTE(macro)
#define OTHER_CALLS(X)           \
	X(hipDeviceGetAttribute) \
	X(hipDeviceGetP2PAttribute) X(hipExtGetLinkTypeAndHopCount) X(hipGetErrorName)

#define FIELD(call, parameters, hip_call, arguments) LIBRARY_FIELD(hip_call)
#define SYMBOL(name) LIBRARY_SYMBOL(hip, name)
#define CALL_SYMBOL(call, parameters, hip_call, arguments) SYMBOL(hip_call)
#define NAMES(call, parameters, hip_call, arguments) { #call, #hip_call },
#define DEFINITION(call, parameters, hip_call, arguments) \
	CUresult call parameters                          \
	{                                                 \
		return hip.hip_call arguments;            \
	}
#define OFFER(call) driver.call = call;

enum {
	LINK_TYPE_XGMI = 4 /* HSA_AMD_LINK_INFO_TYPE_XGMI */
};

static struct {
	HIP_CALLS(FIELD)
	OTHER_CALLS(LIBRARY_FIELD)
	/* NULL before ROCm 7. */
	hipError_t (*hipMemGetHandleForAddressRange)(void *, void *, size_t, int,
						     unsigned long long);
} hip;

HIP_CALLS(DEFINITION)

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
	if (attribute >= 0)
		return hip.hipDeviceGetAttribute(value, (hipDeviceAttribute_t)attribute, device);
	*value = attribute == ATTRIBUTE_TRUE;
	return hipSuccess;
}

/* HIP answers both of the other questions with the link's type, which is not 0 for PCIe either. */
CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, CUdevice from,
				 CUdevice to)
{
	uint32_t type = 0;
	uint32_t hops = 0;
	hipError_t status;

	if (attribute == hipDevP2PAttrAccessSupported)
		return hip.hipDeviceGetP2PAttribute(value, attribute, from, to);
	status = hip.hipExtGetLinkTypeAndHopCount(from, to, &type, &hops);
	*value = attribute == hipDevP2PAttrPerformanceRank ? (int)hops : type == LINK_TYPE_XGMI;
	return status;
}

/* HIP has one context for each device. */
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
	*context = device;
	return hipSuccess;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
	*name = hip.hipGetErrorName(error);
	return hipSuccess;
}

CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr address, size_t size, int type,
				       unsigned long long flags)
{
	return hip.hipMemGetHandleForAddressRange(handle, device_pointer(address), size, type,
						  flags);
}

/* Constants and types change with HIP's major version, so only the header's own will do. */
bool hip_load(struct fault *fault)
{
	static const struct symbol symbols[] = { HIP_CALLS(CALL_SYMBOL) OTHER_CALLS(SYMBOL) };
	static const struct symbol newer[] = { SYMBOL(hipMemGetHandleForAddressRange) };
	struct error error;
	void *library = library_load("libamdhip64.so." QUOTE_VALUE(HIP_VERSION_MAJOR), symbols,
				     COUNT(symbols), &error);

	if (!library)
		return fault_set(fault, FAULT_ABSENT, "no HIP runtime: %s", error.text);
	library_optional(library, newer[0]);
	DRIVER_CALLS(OFFER)
	if (hip.hipMemGetHandleForAddressRange)
		OFFER(cuMemGetHandleForAddressRange)
	return true;
}

const char *hip_call_name(const char *call)
{
	static const char *const names[][2] = { HIP_CALLS(NAMES) };

	for (size_t i = 0; i < COUNT(names); i++)
		if (same(names[i][0], call))
			return names[i][1];
	return call;
}
