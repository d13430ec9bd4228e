/* A cuBLASLt that decodes its operands and works out a corner of their product. */
#include <cublasLt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../cuda/gpu.h"

/* What the library's opaque descriptions stand for. */
struct layout {
	cudaDataType type;
	uint64_t side;
};

struct operation {
	int32_t left_transform;
};

static const char *activity_of(cublasLtMatrixLayout_t matrix)
{
	switch (((const struct layout *)matrix)->type) {
	case CUDA_R_16BF:
		return "bf16";
	case CUDA_R_16F:
		return "fp16";
	case CUDA_R_8F_E4M3:
		return "fp8";
	case CUDA_R_32F:
		return "tf32";
	default:
		return "fp64";
	}
}

static double decoded(unsigned int bits, int exponent_bits, int fraction_bits)
{
	const unsigned int one = 1U << fraction_bits;
	const int exponent = (int)(bits / one % (1U << exponent_bits));
	const int bias = (1 << (exponent_bits - 1)) - 1;
	const double size = exponent ? ldexp(one + bits % one, exponent - bias - fraction_bits) : 0;

	return bits >> (exponent_bits + fraction_bits) ? -size : size;
}

static double element(const void *matrix, cudaDataType type, size_t index)
{
	switch (type) {
	case CUDA_R_16BF:
		return decoded(((const uint16_t *)matrix)[index], 8, 7);
	case CUDA_R_16F:
		return decoded(((const uint16_t *)matrix)[index], 5, 10);
	case CUDA_R_8F_E4M3:
		return decoded(((const uint8_t *)matrix)[index], 4, 3);
	case CUDA_R_32F:
		return ((const float *)matrix)[index];
	default:
		return ((const double *)matrix)[index];
	}
}

/* As from a slow file system. */
__attribute__((constructor)) static void load(void)
{
	sleep((unsigned int)behaviour_of("cublas.load", "host", "host").value);
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle)
{
	*handle = (cublasLtHandle_t)current_gpu;
	return behave_once("cublas", current_gpu->name);
}

const char *cublasLtGetStatusName(cublasStatus_t status)
{
	return status == CUBLAS_STATUS_NOT_INITIALIZED ? "CUBLAS_STATUS_NOT_INITIALIZED"
						       : "CUBLAS_STATUS_NOT_SUPPORTED";
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation, cublasComputeType_t sums,
					cudaDataType_t scale)
{
	*operation = calloc(1, sizeof(**operation));
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
					      cublasLtMatmulDescAttributes_t attribute,
					      const void *value, size_t size)
{
	if (attribute != CUBLASLT_MATMUL_DESC_TRANSA || size != sizeof(struct operation))
		return CUBLAS_STATUS_NOT_SUPPORTED;
	memcpy(operation, value, size);
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType type,
					  uint64_t rows, uint64_t columns, int64_t stride)
{
	*layout = calloc(1, sizeof(**layout));
	memcpy(*layout, &(struct layout){ type, rows }, sizeof(struct layout));
	return rows == columns && rows == (uint64_t)stride ? CUBLAS_STATUS_SUCCESS
							   : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference)
{
	*preference = NULL;
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
						    cublasLtMatmulPreferenceAttributes_t attribute,
						    const void *value, size_t size)
{
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t
cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
			       cublasLtMatrixLayout_t left, cublasLtMatrixLayout_t right,
			       cublasLtMatrixLayout_t addend, cublasLtMatrixLayout_t product,
			       cublasLtMatmulPreference_t preference, int wanted,
			       cublasLtMatmulHeuristicResult_t choices[], int *found)
{
	size_t free_bytes;
	size_t total;

	cuMemGetInfo(&free_bytes, &total);
	if ((double)free_bytes < behaviour_of("cublas", current_gpu->name, current_gpu->name).bytes)
		return CUBLAS_STATUS_ALLOC_FAILED;
	*found = !behaviour_of(activity_of(left), current_gpu->name, current_gpu->name).absent;
	return ((const struct operation *)operation)->left_transform == CUBLAS_OP_T
		       ? CUBLAS_STATUS_SUCCESS
		       : CUBLAS_STATUS_NOT_SUPPORTED;
}

/* The operands change only with their layout, so the sums are kept for as long as that lasts. */
static double sum_at(const void *left, const void *right, const struct layout *layout, size_t row,
		     size_t column)
{
	static const struct layout *known[TOUCHED_LINES][TOUCHED_LINES];
	static double sums[TOUCHED_LINES][TOUCHED_LINES];
	double *sum = &sums[row][column];

	if (known[row][column] == layout)
		return *sum;
	known[row][column] = layout;
	*sum = 0;
	for (size_t k = 0; k < layout->side; k++)
		*sum += element(left, layout->type, row * layout->side + k) *
			element(right, layout->type, column * layout->side + k);
	return *sum;
}

/* `bandwidth` is in operations a second; `corrupt` adds one to row 1, column 2. */
cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
			      const void *alpha, const void *left,
			      cublasLtMatrixLayout_t left_layout, const void *right,
			      cublasLtMatrixLayout_t right_layout, const void *beta,
			      const void *addend, cublasLtMatrixLayout_t addend_layout,
			      void *product, cublasLtMatrixLayout_t product_layout,
			      const cublasLtMatmulAlgo_t *algorithm, void *workspace,
			      size_t workspace_size, cudaStream_t stream)
{
	static unsigned long calls;
	const struct layout *layout = (const struct layout *)left_layout;
	const size_t side = layout->side;
	const struct behaviour behaviour =
		behaviour_of(activity_of(left_layout), current_gpu->name, current_gpu->name);
	bool is_due;

	stream_enqueue(stream, &behaviour, 2 * side * side * side, &calls);
	is_due = (double)calls > behaviour.after;
	for (size_t row = 0; row < TOUCHED_LINES && !(behaviour.drop && is_due); row++) {
		for (size_t column = 0; column < TOUCHED_LINES; column++) {
			double sum = sum_at(left, right, layout, row, column) +
				     (behaviour.corrupt && is_due && row == 1 && column == 2);

			if (layout->type == CUDA_R_64F)
				((double *)product)[column * side + row] = sum;
			else
				((float *)product)[column * side + row] = (float)sum;
		}
	}
	return CUBLAS_STATUS_SUCCESS;
}
