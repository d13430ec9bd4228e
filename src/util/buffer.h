/* Memory that grows, and that its owner frees. If there is none left, the program ends. */
#pragma once

#include <stddef.h>

/* Like realloc(). */
void *resized(void *memory, size_t bytes) __attribute__((returns_nonnull));

/* Empty when zeroed. Once added to, `text` has a zero byte after its `size`. */
struct buffer {
	char *text;
	size_t size, room;
};

void buffer_add(struct buffer *buffer, const char *bytes, size_t size);
