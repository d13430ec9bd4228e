#include "gpu/rates.h"

#include <limits.h>
#include <math.h>

#include "gpu/card.h"

const char *const number_format_names[NUMBER_FORMAT_COUNT] = { "bf16", "fp16", "fp8", "tf32",
							       "fp64" };

/* The first compute capabilities with these formats. */
enum {
	FIRST_WITH_BF16_AND_TF32 = 80,
	FIRST_WITH_FP8 = 89
};

static const double kilohertz = 1e3;

/* Operations that an SM does in a cycle: the data sheets' dense rates, by SMs and boost clock. */
static const struct architecture {
	int capability;
	double half, fp64;
} architectures[] = {
	{ 70, 1024, 64 },   /* V100 */
	{ 75, 1024, 4 },    /* T4 */
	{ 80, 2048, 128 },  /* A100 */
	{ 86, 1024, 4 },    /* A10, A40 */
	{ 89, 1024, 4 },    /* L4, L40S */
	{ 90, 4096, 256 },  /* H100, H200 */
	{ 100, 8192, 128 }, /* B200 */
	{ 103, 8192, 4 },   /* B300 */
	{ 120, 1024, 4 },   /* RTX PRO 6000 */
	{ 121, 1024, 4 },   /* GB10 */
};

static double positive_attribute(CUdevice_attribute attribute)
{
	int value = driver_attribute(card.device, attribute);

	return value > 0 ? (double)value : NAN;
}

/* Two transfers in each cycle. An integrated GPU's figures are not those of its memory. */
double rate_of_memory(void)
{
	if (driver_attribute(card.device, CU_DEVICE_ATTRIBUTE_INTEGRATED))
		return NAN;
	return 2 * kilohertz * positive_attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
	       positive_attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / CHAR_BIT;
}

double rate_of_products(enum number_format format)
{
	const double cycles = kilohertz * positive_attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) *
			      positive_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);

	for (size_t i = 0; i < COUNT(architectures); i++)
		if (architectures[i].capability == card_capability())
			return cycles * (format == NUMBER_FP64
						 ? architectures[i].fp64
						 : architectures[i].half * 2 / number_size(format));
	return NAN;
}

enum number_format format_of_training(void)
{
	return card_capability() >= FIRST_WITH_BF16_AND_TF32 ? NUMBER_BF16 : NUMBER_FP16;
}

struct strings formats_supported(void)
{
	struct strings names = { 0 };

	*PUSH(names) = number_format_names[format_of_training()];
	if (card_capability() >= FIRST_WITH_FP8)
		*PUSH(names) = number_format_names[NUMBER_FP8];
	if (card_capability() >= FIRST_WITH_BF16_AND_TF32)
		*PUSH(names) = number_format_names[NUMBER_TF32];
	*PUSH(names) = number_format_names[NUMBER_FP64];
	return names;
}
