/* What the open GPU promises, by its architecture and top clocks. NAN where that is not known. */
#pragma once

#include "gpu/matrix.h"
#include "util/text.h"

extern const char *const number_format_names[NUMBER_FORMAT_COUNT];

/* In bytes a second. */
double rate_of_memory(void);
/* In operations a second, for dense products. */
double rate_of_products(enum number_format format);
enum number_format format_of_training(void);
/* The formats that it multiplies, that one first. */
struct strings formats_supported(void);
