#include "kernel/events.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
	MAX_QUOTE = 400,
	/* Room that a flood of lesser events must leave for failures. */
	KEPT_FOR_FAILURES = 100,
	SERIAL_SIZE = 32,
};

bool events_share_device(const struct event *a, const struct event *b)
{
	const char *address = a->notice.address;

	if (*a->notice.driver && same(a->notice.driver, b->notice.driver) &&
	    !same(a->notice.driver, "pcieport"))
		return strncmp(address, b->notice.address, strcspn(address, ".")) == 0;
	return same(address, b->notice.address);
}

static bool are_alike(const struct event *a, const struct event *b)
{
	return a->notice.code == b->notice.code && a->ruling.meaning == b->ruling.meaning &&
	       a->ruling.verdict == b->ruling.verdict && a->notice.family == b->notice.family &&
	       same(a->notice.address, b->notice.address);
}

/* The driver follows each SXid with lines that repeat its code and add registers. */
static bool is_sequel(const struct notice *notice)
{
	return notice->family == FAMILY_SXID &&
	       (starts_with(notice->text, "Severity ") || starts_with(notice->text, "Data {"));
}

/* A crashed program's name starts its message, and its file's name ends it. */
static bool is_users_text(const struct event *event)
{
	return event->notice.family == FAMILY_MESSAGE &&
	       contains(event->message, "]: segfault at ");
}

static bool add(struct events *events, struct event event)
{
	event.notice = notice_parse(event.message);
	event.ruling = catalogue_read(events->catalogue, &event.notice);
	if (event.ruling.verdict == VERDICT_IGNORE || is_sequel(&event.notice) ||
	    is_users_text(&event))
		return false;
	EACH(known, *events) {
		if (are_alike(known, &event)) {
			known->count += event.count;
			known->last_time = event.last_time;
			known->last_position = event.last_position;
			return true;
		}
	}
	if (events->count + (event.ruling.verdict == VERDICT_FAIL ? 0 : KEPT_FOR_FAILURES) >=
	    MAX_EVENTS) {
		events->is_full = true;
		return true;
	}
	event.message = keep_text(event.message, strnlen(event.message, MAX_QUOTE));
	event.notice.text = NULL;
	*PUSH(*events) = event;
	return true;
}

/* The NVIDIA driver names a GPU on one line, and may go on about it on the next. */
static bool follow_introduction(struct events *events, const char *text)
{
	const char *serial = after_prefix(text, "NVRM: GPU Board Serial Number: ");
	char word[SERIAL_SIZE];

	if (serial && *events->introduced && json_object_size(events->serials) < MAX_EVENTS &&
	    sscanf(serial, "%31[0-9A-Za-z]", word) == 1)
		return json_object_set_new(events->serials, events->introduced,
					   json_string(word)) == 0;
	return notice_address(after_prefix(text, "NVRM: GPU at PCI:"), events->introduced) ||
	       notice_address(after_prefix(text, "NVRM: The NVIDIA GPU "), events->introduced);
}

/* Three lines, which /dev/kmsg gives as one, say so of a GPU that is gone when the driver loads. */
static bool was_lost_at_start(const struct events *events, const char *text)
{
	return *events->introduced && (starts_with(text, "NVRM: fallen off the bus") ||
				       (starts_with(text, "NVRM: The NVIDIA GPU ") &&
					contains(text, "fallen off the bus")));
}

/* Behind a stamp and a speaker's name it is only quoted. */
static bool hides_xid(const struct kernel_message *message)
{
	const char *xid = strstr(message->text, "Xid (PCI:");
	const char *colon = xid ? strstr(message->text, ": ") : NULL;

	return xid && !(message->is_stamped && colon && colon + strlen(": S") < xid) &&
	       notice_parse(message->text).family == FAMILY_MESSAGE &&
	       (!message->unlabelled || notice_parse(message->unlabelled).family == FAMILY_MESSAGE);
}

static bool take_text(struct events *events, const char *text, const struct kernel_message *message)
{
	struct event event = { .message = text,
			       .count = 1,
			       .first_time = message->time,
			       .last_time = message->time,
			       .first_position = message->position,
			       .last_position = message->position };
	char restated[MAX_QUOTE];
	const bool matters = follow_introduction(events, text);

	if (was_lost_at_start(events, text)) {
		snprintf(restated, sizeof(restated), "NVRM: GPU %s: GPU has fallen off the bus",
			 events->introduced);
		event.message = restated;
	}
	return add(events, event) || matters;
}

bool events_take(void *user, const struct kernel_message *message)
{
	struct events *events = user;

	events->lines++;
	if (message->position <= events->position)
		return false;
	if (take_text(events, message->text, message) ||
	    (message->unlabelled && take_text(events, message->unlabelled, message)))
		return true;
	if (!events->unread_line && hides_xid(message))
		events->unread_line = message->position;
	return false;
}

static long long cleared_position(const json_t *memory)
{
	const json_t *position = json_object_get(memory, "cleared");

	return json_is_integer(position) ? json_integer_value(position) : -1;
}

static bool is_intact(const json_t *list)
{
	json_t *json;
	size_t index;

	json_array_foreach(list, index, json)
		if (json_unpack_ex(json, NULL, JSON_VALIDATE_ONLY, "{s:s, s:I, s:I, s:I}",
				   "message", "count", "first_position", "last_position") != 0)
			return false;
	return true;
}

/* The last message that was counted or cleared. */
static long long position_in(const json_t *memory, const json_t *list)
{
	long long position = cleared_position(memory);
	const json_t *json;
	size_t index;

	json_array_foreach(list, index, json)
		if (json_get_integer(json, "last_position") > position)
			position = json_get_integer(json, "last_position");
	return position;
}

/*
 * Messages are kept, and not verdicts, so that a change to the catalogue applies to them too. A
 * damaged list is dropped whole, and the log is read again.
 */
struct events events_recall(const struct catalogue *catalogue, const json_t *memory)
{
	const json_t *serials = json_object_get(memory, "serials");
	const json_t *saved = json_object_get(memory, "events");
	const json_t *list = is_intact(saved) ? saved : NULL;
	struct events events = { .catalogue = catalogue,
				 .position = position_in(memory, list),
				 .serials = json_is_object(serials) ? json_deep_copy(serials)
								    : json_object() };
	const json_t *json;
	size_t index;

	json_array_foreach(list, index, json)
		add(&events,
		    (struct event){ .message = json_get_text(json, "message"),
				    .count = (double)json_get_integer(json, "count"),
				    .first_time = json_get_number(json, "first_time"),
				    .last_time = json_get_number(json, "last_time"),
				    .first_position = json_get_integer(json, "first_position"),
				    .last_position = json_get_integer(json, "last_position") });
	return events;
}

static json_t *event_to_json(const struct event *event)
{
	json_t *json = json_pack("{s:o, s:I, s:I}", "message", json_text(event->message),
				 "first_position", (json_int_t)event->first_position,
				 "last_position", (json_int_t)event->last_position);

	json_put_number(json, "count", event->count);
	json_put_number(json, "first_time", event->first_time);
	json_put_number(json, "last_time", event->last_time);
	return json;
}

/* A quiet log leaves the memory as it was, which spares the run a write. */
void events_remember(const struct events *events, json_t *memory)
{
	json_auto_t *list = json_array();

	if (!events->count)
		return;
	EACH(event, *events)
		json_array_append_new(list, event_to_json(event));
	json_object_set(memory, "events", list);
	json_object_set(memory, "serials", events->serials);
}

static bool advance(void *user, const struct kernel_message *message)
{
	long long *position = user;

	if (message->position > *position)
		*position = message->position;
	return false;
}

void events_forget(json_t *memory)
{
	const struct root machine = { 0 };
	long long position = position_in(memory, json_object_get(memory, "events"));
	struct error unused;

	kernel_log_read(&machine, (struct kernel_reader){ advance, &position }, &unused);
	if (position < 0)
		return;
	json_object_del(memory, "events");
	json_object_set_new(memory, "cleared", json_integer(position));
}
