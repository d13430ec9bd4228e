#include "util/capture.h"

#include <stdbool.h>
#include <stdlib.h>

#include "util/keep.h"

FILE *capture_begin(struct capture *capture)
{
	capture->out = open_memstream(&capture->text, &capture->size);
	if (!capture->out)
		out_of_memory();
	return capture->out;
}

const char *capture_end(struct capture *capture)
{
	const bool lacks_some = ferror(capture->out);
	const char *kept;

	if (fclose(capture->out) != 0 || lacks_some || !capture->text)
		out_of_memory();
	kept = keep_text(capture->text, capture->size);
	free(capture->text);
	return kept;
}
