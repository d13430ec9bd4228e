#include "kernel/catalogue.h"

#include <limits.h>
#include <string.h>

#include "util/embed.h"
#include "util/inifile.h"

EMBED(builtin_catalogue, XID_CATALOGUE);

enum {
	UNSET = -1,
	MAX_SECTIONS = 2000 /* each message is held against all */
};

struct code_range {
	long first, last;
};

struct section_of_catalogue {
	const char *place;
	enum family family;
	const char *name;
	struct code_ranges codes; /* none stands for all */
	struct code_ranges fails_with;
	const char *driver;
	struct strings pieces; /* of `text`, between its stars */
	const char *meaning, *fix;
	int verdict, action, secondary;
};

static const char *const verdict_names[VERDICT_COUNT] = { "ignore", "recovered", "note",
							  "job",    "warn",      "fail" };

static bool choose(const char *word, const char *const *names, size_t count, int *index,
		   struct error *error)
{
	struct strings known = { (const char **)names, count };

	*index = name_index(names, count, word);
	return *index >= 0 || error_set(error, "expected %s, not '%s'", join_prose(known, "or"),
					excerpt(word, 60));
}

static bool parse_range(const char *word, struct code_range *range, struct error *error)
{
	return parse_span(word, INT_MAX, &range->first, &range->last) ||
	       error_set(error, "'%s' is not a code, nor a range such as 144-150",
			 excerpt(word, 60));
}

static bool parse_ranges(const char *text, struct code_ranges *ranges, struct error *error)
{
	struct strings words = split(text, ", \t");

	*ranges = (struct code_ranges){ 0 };
	EACH(word, words)
		if (!parse_range(*word, PUSH(*ranges), error))
			return false;
	return true;
}

bool code_is_among(long code, struct code_ranges ranges)
{
	EACH(range, ranges)
		if (range->first <= code && code <= range->last)
			return true;
	return false;
}

/* A [message] section whose name is known goes on with the earlier one. */
static struct section_of_catalogue *
open_section(struct catalogue *catalogue, const struct ini_entry *header, struct error *error)
{
	struct section_of_catalogue section = {
		.place = header->place, .verdict = UNSET, .action = UNSET, .secondary = UNSET
	};
	struct strings words = split(header->section, ", \t");
	int family;

	if (!choose(words.count ? words.at[0] : "", family_names, FAMILY_COUNT, &family, error))
		return NULL;
	section.family = (enum family)family;
	if (family == FAMILY_MESSAGE && words.count != 2) {
		error_set(error, "a message takes one name, as in [message nvme-down]");
		return NULL;
	}
	if (family == FAMILY_MESSAGE)
		section.name = lowered(words.at[1]);
	else if (!parse_ranges(join((struct strings){ words.at + 1, words.count - 1 }, " "),
			       &section.codes, error))
		return NULL;
	EACH(earlier, *catalogue)
		if (same(earlier->name, section.name))
			return earlier;
	if (catalogue->count == MAX_SECTIONS) {
		error_set(error, "more than %d sections, with the built-in ones", MAX_SECTIONS);
		return NULL;
	}
	*PUSH(*catalogue) = section;
	return &catalogue->at[catalogue->count - 1];
}

static bool set_key(struct section_of_catalogue *section, const struct ini_entry *entry,
		    struct error *error)
{
	const char *keys = fmt("%s text meaning verdict action fix secondary",
			       section->name ? "driver" : "fails_with");
	bool flag;

	if (!*entry->value)
		return error_set(error, "%s has no value", entry->key);
	if (same(entry->key, "verdict"))
		return choose(entry->value, verdict_names, VERDICT_COUNT, &section->verdict, error);
	if (same(entry->key, "action"))
		return choose(entry->value, action_names, ACTION_COUNT, &section->action, error);
	if (same(entry->key, "fails_with") && !section->name)
		return parse_ranges(entry->value, &section->fails_with, error);
	if (same(entry->key, "secondary")) {
		if (!parse_flag(entry->value, &flag, error))
			return false;
		section->secondary = flag;
	} else if (same(entry->key, "text")) {
		section->pieces.count = 0;
		for (char *rest = keep_string(entry->value); rest;)
			*PUSH(section->pieces) = strsep(&rest, "*");
	} else if (same(entry->key, "driver") && section->name) {
		section->driver = entry->value;
	} else if (same(entry->key, "meaning")) {
		section->meaning = entry->value;
	} else if (same(entry->key, "fix")) {
		section->fix = entry->value;
	} else {
		return error_set(error, "unknown key '%s'; %s", excerpt(entry->key, 60),
				 suggest(entry->key, split(keys, " ")));
	}
	return true;
}

static bool add_entries(struct catalogue *catalogue, struct ini_entries entries,
			struct error *error)
{
	struct section_of_catalogue *section = NULL;

	EACH(entry, entries) {
		if (!entry->key)
			section = open_section(catalogue, entry, error);
		else if (!section)
			error_set(error, "'%s' needs a section above it, such as [xid 79]",
				  excerpt(entry->key, 60));
		if (!section || (entry->key && !set_key(section, entry, error)))
			return error_at(error, entry->place);
	}
	EACH(added, *catalogue)
		if (added->name && (!added->pieces.count || added->verdict == UNSET))
			return error_set(
				error,
				"%s: no built-in message is called '%s', and a new one needs "
				"text and verdict",
				added->place, added->name);
	return true;
}

bool catalogue_add_builtin(struct catalogue *catalogue, struct error *error)
{
	struct ini_entries entries = { 0 };

	return inifile_parse("xid.ini", builtin_catalogue, &entries, error) &&
	       add_entries(catalogue, entries, error);
}

bool catalogue_add_file(struct catalogue *catalogue, const char *path, struct error *error)
{
	struct ini_entries entries = { 0 };

	return inifile_read(path, &entries, error) && add_entries(catalogue, entries, error);
}

/* The first piece starts the text, and the others follow in order. */
static bool text_fits(struct strings pieces, const char *text)
{
	if (pieces.count && !starts_with(text, pieces.at[0]))
		return false;
	EACH(piece, pieces) {
		text = strstr(text, *piece);
		if (!text)
			return false;
		text += strlen(*piece);
	}
	return true;
}

static bool fits(const struct section_of_catalogue *section, const struct notice *notice)
{
	return section->family == notice->family &&
	       (!section->driver || same(section->driver, notice->driver)) &&
	       (!section->codes.count || code_is_among(notice->code, section->codes)) &&
	       text_fits(section->pieces, notice->text);
}

struct ruling catalogue_read(const struct catalogue *catalogue, const struct notice *notice)
{
	struct ruling ruling = { .verdict = VERDICT_IGNORE };

	EACH(section, *catalogue) {
		if (!fits(section, notice))
			continue;
		if (section->name)
			ruling = (struct ruling){ .name = section->name,
						  .meaning = section->name,
						  .fix = "read the kernel log" };
		if (section->meaning)
			ruling.meaning = section->meaning;
		if (section->fix)
			ruling.fix = section->fix;
		if (section->verdict != UNSET)
			ruling.verdict = (enum verdict)section->verdict;
		if (section->action != UNSET)
			ruling.action = (enum action)section->action;
		if (section->fails_with.count)
			ruling.fails_with = section->fails_with;
		if (section->secondary != UNSET)
			ruling.is_secondary = section->secondary;
	}
	return ruling;
}
