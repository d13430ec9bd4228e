/* Compiles only if src/nvml/abi.h agrees with NVIDIA's nvml.h, of CUDA 13 or later. */
#include <nvml.h>
#include <stddef.h>

#include "nvml/abi.h"

#define SAME(ours, theirs) _Static_assert((long long)(ours) == (long long)(theirs), #ours)
#define CODE(name) SAME(CODE_##name, NVML_ERROR_##name)
#define FIELD(name) SAME(FIELD_##name, NVML_FI_DEV_##name)
#define TYPE(name) SAME(TYPE_##name, NVML_VALUE_TYPE_##name)
#define SELECT(name) SAME(SELECT_##name, NVML_##name)
#define FABRIC(name) SAME(FABRIC_##name, NVML_GPU_FABRIC_STATE_##name)
#define SHIFT(name) SAME(SHIFT_##name, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_##name)
#define MEMBER(ours, our_member, theirs, their_member) \
	SAME(sizeof(struct ours), sizeof(theirs));     \
	SAME(offsetof(struct ours, our_member), offsetof(theirs, their_member))

CODE(INVALID_ARGUMENT);
CODE(NOT_SUPPORTED);
CODE(NO_PERMISSION);
CODE(NOT_FOUND);
CODE(INSUFFICIENT_SIZE);
CODE(INSUFFICIENT_POWER);
CODE(DRIVER_NOT_LOADED);
CODE(TIMEOUT);
CODE(IRQ_ISSUE);
CODE(LIBRARY_NOT_FOUND);
CODE(FUNCTION_NOT_FOUND);
CODE(CORRUPTED_INFOROM);
CODE(GPU_IS_LOST);
CODE(RESET_REQUIRED);
CODE(OPERATING_SYSTEM);
CODE(LIB_RM_VERSION_MISMATCH);
CODE(UNKNOWN);

FIELD(ECC_SBE_VOL_TOTAL);
FIELD(ECC_DBE_VOL_TOTAL);
FIELD(RETIRED_SBE);
FIELD(RETIRED_DBE);
FIELD(RETIRED_PENDING);
FIELD(MEMORY_TEMP);
FIELD(NVLINK_LINK_COUNT);
FIELD(NVLINK_ERROR_DL_REPLAY);
FIELD(NVLINK_ERROR_DL_RECOVERY);
FIELD(NVLINK_ERROR_DL_CRC);
FIELD(NVLINK_GET_STATE);
FIELD(POWER_INSTANT);
FIELD(NVLINK_COUNT_RCV_ERRORS);
FIELD(NVLINK_COUNT_LINK_RECOVERY_EVENTS);
FIELD(GET_GPU_RECOVERY_ACTION);

TYPE(DOUBLE);
TYPE(UNSIGNED_INT);
TYPE(UNSIGNED_LONG);
TYPE(UNSIGNED_LONG_LONG);
TYPE(SIGNED_LONG_LONG);
TYPE(SIGNED_INT);
TYPE(UNSIGNED_SHORT);

SELECT(TEMPERATURE_GPU);
SELECT(TEMPERATURE_THRESHOLD_SLOWDOWN);
SELECT(CLOCK_SM);
SELECT(NVLINK_ERROR_DL_REPLAY);
SELECT(NVLINK_ERROR_DL_RECOVERY);
SELECT(NVLINK_ERROR_DL_CRC_FLIT);
SELECT(P2P_CAPS_INDEX_NVLINK);

FABRIC(NOT_SUPPORTED);
FABRIC(NOT_STARTED);
FABRIC(IN_PROGRESS);
FABRIC(COMPLETED);

SHIFT(DEGRADED_BW);
SHIFT(ROUTE_RECOVERY);
SHIFT(ROUTE_UNHEALTHY);
SHIFT(INCORRECT_CONFIGURATION);

SAME(RECOVERY_GPU_RESET, NVML_GPU_RECOVERY_ACTION_GPU_RESET);
SAME(RECOVERY_NODE_REBOOT, NVML_GPU_RECOVERY_ACTION_NODE_REBOOT);
SAME(HEALTH_ANSWER_TRUE, NVML_GPU_FABRIC_HEALTH_MASK_DEGRADED_BW_TRUE);
SAME(CONFIGURATION_MASK, NVML_GPU_FABRIC_HEALTH_MASK_WIDTH_INCORRECT_CONFIGURATION);
SAME(LINK_INACTIVE, NVML_NVLINK_STATE_INACTIVE);
SAME(PEER_DISABLED_BY_REGKEY, NVML_P2P_STATUS_DISABLED_BY_REGKEY);
SAME(COMPUTE_PROHIBITED, NVML_COMPUTEMODE_PROHIBITED);
SAME(SLOWDOWN_EVENTS, nvmlClocksThrottleReasonHwSlowdown |
			      nvmlClocksThrottleReasonHwThermalSlowdown |
			      nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
SAME(LAYOUT(struct nvml_memory, 2U), nvmlMemory_v2);

MEMBER(nvml_pci, address, nvmlPciInfo_t, busId);
MEMBER(nvml_memory, used, nvmlMemory_v2_t, used);
MEMBER(nvml_process, bytes, nvmlProcessInfo_v2_t, usedGpuMemory);
MEMBER(nvml_field, link, nvmlFieldValue_t, scopeId);
MEMBER(nvml_field, code, nvmlFieldValue_t, nvmlReturn);
MEMBER(nvml_field, value, nvmlFieldValue_t, value);
MEMBER(nvml_margin, degrees, nvmlMarginTemperature_v1_t, marginTemperature);
MEMBER(nvml_sram, is_over_threshold, nvmlEccSramErrorStatus_v1_t, bThresholdExceeded);
MEMBER(nvml_repair, tpc_pending, nvmlRepairStatus_v1_t, bTpcRepairPending);
MEMBER(nvml_registration, state, nvmlGpuFabricInfo_t, state);
MEMBER(nvml_fabric, health, nvmlGpuFabricInfo_v2_t, healthMask);
