#include "fleet/transcript.h"

#include <stdlib.h>
#include <string.h>

#include "result/encoding.h"
#include "util/label.h"
#include "util/map.h"

enum {
	/* A report starts within these, with keys sorted or not, or else the file is some log. */
	HEAD_BYTES = 4096,
	MAX_MEMBERS = INPUT_MAX_REPORT_BYTES / STREAM_BYTES_PER_MEMBER
};

/* The JSON under one label. The lines of several come interleaved. */
struct speaker {
	char *text;
	size_t size, room, members, first_line;
};

struct transcript {
	struct map by_label;
	struct {
		LIST(struct speaker *)
	} speakers;
	size_t strays, first_stray;
};

bool transcript_is_likely(const struct stream *stream)
{
	const char *head = keep_text(stream->at, strnlen(stream->at, HEAD_BYTES));

	return contains(head, "\"schema\"") || contains(head, "\"duration_s\"");
}

/* Whose JSON a line is, or NULL. Moves past the label. */
static struct speaker *find_speaker(struct transcript *transcript, char **line, size_t number)
{
	char *label = *line;
	char *text = label + (after_label(label) - label);
	const char first = *text;
	struct speaker *speaker;

	*text = '\0';
	speaker = map_get(&transcript->by_label, label);
	if (!speaker && first == '{') {
		speaker = map_room(&transcript->by_label, keep_string(label), sizeof(*speaker));
		speaker->first_line = number;
		*PUSH(transcript->speakers) = speaker;
	}
	*text = first;
	*line = text;
	if (speaker && strchr("{} \t", first))
		return speaker;
	if (first && !transcript->strays++)
		transcript->first_stray = number;
	return NULL;
}

static void append(struct speaker *speaker, const char *piece)
{
	const size_t length = strlen(piece);

	if (speaker->size + length >= speaker->room) {
		speaker->room += speaker->room / 2 + length + 1;
		speaker->text = realloc(speaker->text, speaker->room);
	}
	if (!speaker->text)
		out_of_memory();
	memcpy(speaker->text + speaker->size, piece, length + 1);
	speaker->size += length;
	speaker->members += json_count_members(piece, length);
}

static bool sort_lines(struct stream *stream, struct transcript *transcript, struct error *error)
{
	struct speaker *speaker = NULL;
	size_t last = 0;

	for (char *line; (line = stream_line(stream)); last = stream->line) {
		remove_colours(line);
		if (stream->line != last)
			speaker = find_speaker(transcript, &line, stream->line);
		if (speaker)
			append(speaker, line);
		else if (contains(line, "\"schema\""))
			return error_set(error,
					 "%s:%zu: a report stands behind text of an unknown form",
					 stream->path, stream->line);
		if (transcript->speakers.count > INPUT_MAX_FILES ||
		    (speaker && speaker->members > MAX_MEMBERS))
			return error_set(error,
					 "%s:%zu: more than %d labels, or %d members under one",
					 stream->path, stream->line, INPUT_MAX_FILES, MAX_MEMBERS);
	}
	return stream_is_whole(stream, error);
}

static bool add_reports(const struct speaker *speaker, struct reports *reports, size_t most,
			struct error *error)
{
	const char *const end = speaker->text + speaker->size;
	json_error_t flaw;

	for (const char *at = speaker->text; at[strspn(at, " \t")]; at += flaw.position) {
		json_auto_t *json =
			json_loadb(at, (size_t)(end - at), JSON_DISABLE_EOF_CHECK, &flaw);
		struct report report;

		if (!json)
			return error_set(error, "not a JSON report from here on: %s", flaw.text);
		if (reports->count == most)
			return error_set(error, "more than %d reports", INPUT_MAX_FILES);
		if (!report_from_json(json, &report, error))
			return false;
		*PUSH(*reports) = report;
	}
	return true;
}

bool transcript_read(struct stream *stream, struct reports *reports, struct error *error)
{
	const size_t most = reports->count + INPUT_MAX_FILES;
	struct transcript transcript = { 0 };
	bool is_read = sort_lines(stream, &transcript, error);

	EACH(speaker, transcript.speakers) {
		if (is_read && !add_reports(*speaker, reports, most, error))
			is_read = error_at(error,
					   fmt("%s:%zu", stream->path, (*speaker)->first_line));
		free((*speaker)->text);
	}
	if (is_read && transcript.strays)
		complain("warning: %s:%zu: left out, as part of no report (%zu such line%s)",
			 stream->path, transcript.first_stray, transcript.strays,
			 plural(transcript.strays));
	return is_read;
}
