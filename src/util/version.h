/* Versions such as 550.90.07 and 6.8.0-45-generic, compared part by part. */
#pragma once

#include <stdbool.h>

/* Numbers count by their value, so 550.90.07 is before 550.107.02. 550 is before neither. */
bool version_before(const char *version, const char *other);
/* Whether it starts with all parts of `family`: 550.90.07 is of 550 and 550.90, and not of 55. */
bool version_is_of(const char *version, const char *family);
/* "12.4" for 12040. */
const char *cuda_release_text(int release);
/* "2.21.5" for 22105, as NCCL numbers its releases. */
const char *nccl_release_text(int release);
