#include "util/capture.h"

#include <stdlib.h>
#include <string.h>

#include "util/keep.h"

/* open_memstream() drops what it has no memory for, and sets no error. */
static ssize_t take(void *user, const char *bytes, size_t size)
{
	struct capture *capture = user;

	if (size > capture->room - capture->size) {
		capture->room += capture->room / 2 + size;
		capture->text = realloc(capture->text, capture->room);
		if (!capture->text)
			out_of_memory();
	}
	memcpy(capture->text + capture->size, bytes, size);
	capture->size += size;
	return (ssize_t)size;
}

FILE *capture_begin(struct capture *capture)
{
	*capture = (struct capture){ 0 };
	capture->out = fopencookie(capture, "w", (cookie_io_functions_t){ .write = take });
	if (!capture->out)
		out_of_memory();
	return capture->out;
}

const char *capture_end(struct capture *capture)
{
	const char *kept;

	fclose(capture->out);
	kept = capture->size ? keep_text(capture->text, capture->size) : "";
	free(capture->text);
	return kept;
}
