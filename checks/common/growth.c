#include "common/growth.h"

#include "common/findings.h"
#include "node/system.h"

enum {
	/* Growth that is seen close together shares an entry, which bounds the record. */
	ENTRIES_PER_WINDOW = 60,
	/* While nothing grows the record changes this often, and not on every run. */
	STAMPS_PER_WINDOW = 4,
};

bool ledger_exists(const struct scope *scope, const char *part)
{
	return json_is_object(json_object_get(scope->memory, part));
}

struct ledger ledger_open(struct scope *scope, const char *part, bool starts_at_zero)
{
	struct ledger ledger = { .now = fmax(system_uptime(&scope->node.root), 0),
				 .window = own_setting(scope, "window").number,
				 .starts_at_zero = starts_at_zero && !ledger_exists(scope, part) };
	double stamp;

	ledger.record = json_ensure_object(scope->memory, part);
	stamp = json_get_number(ledger.record, "read_at");
	ledger.gap = ledger.now - fmax(stamp, 0);
	if (isnan(stamp) || ledger.gap > ledger.window / STAMPS_PER_WINDOW)
		json_put_number(ledger.record, "read_at", ledger.now);
	return ledger;
}

static void add_entry(const struct ledger *ledger, json_t *entries, double amount)
{
	json_t *entry = json_array_get(entries, json_array_size(entries) - 1);

	if (!(ledger->now - json_get_number(entry, "from") < ledger->window / ENTRIES_PER_WINDOW)) {
		entry = json_object();
		json_put_number(entry, "from", ledger->now);
		json_array_append_new(entries, entry);
	}
	json_put_number(entry, "at", ledger->now);
	json_put_number(entry, "by", fmax(json_get_number(entry, "by"), 0) + amount);
}

struct growth ledger_enter(struct ledger *ledger, const char *counter, double value,
			   enum growth_kind kind)
{
	const json_t *earlier = json_object_get(ledger->record, counter);
	double before = ledger->starts_at_zero ? 0 : json_get_number(earlier, "value");
	struct growth growth = { isnan(before) ? NAN : 0, NAN, value < before };
	double amount = value - before;
	json_t *entries = json_array();
	json_t *entry;
	size_t index;

	json_array_foreach(json_object_get(earlier, "growth"), index, entry)
		if (kind == GROWTH_LASTING ||
		    ledger->now - json_get_number(entry, "at") <= ledger->window)
			json_array_append(entries, entry);
	if (kind == GROWTH_RATE && ledger->gap > ledger->window)
		amount = round(amount * ledger->window / ledger->gap);
	if (amount > 0)
		add_entry(ledger, entries, amount);
	json_array_foreach(entries, index, entry) {
		growth.recent += json_get_number(entry, "by");
		growth.ago = ledger->now - json_get_number(entry, "at");
	}
	if (value != before)
		json_put_number(ledger->record, "read_at", ledger->now);
	json_object_set_new(
		ledger->record, counter,
		json_pack("{s:o, s:o}", "value", json_quantity(value), "growth", entries));
	return growth;
}

void ledgers_forget(json_t *memory)
{
	const char *part;
	json_t *record;

	json_object_foreach(memory, part, record)
		json_object_clear(record);
}
