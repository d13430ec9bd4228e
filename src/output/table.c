#include "output/table.h"

#include <math.h>
#include <string.h>

#include "output/terminal.h"

enum {
	BYTES_WIDTH = 12,
	FIGURE_WIDTH = 9,
	PLAIN_WIDTH = 6
};

static bool is_in_place(const struct tag *column)
{
	return starts_with(column->key, SWEEP_IN_PLACE);
}

static const char *title_of(const struct tag *column)
{
	const char *name = column->key + (is_in_place(column) ? strlen(SWEEP_IN_PLACE) : 0);

	return same(name, "wrong") ? "#wrong" : printable(name);
}

static bool is_whole(const struct tag *column)
{
	return !*column->text || same(column->text, "B") || same(column->text, "elements");
}

static int width_of(const struct tag *column)
{
	const int least = !is_whole(column) || same(column->key, "type") ? FIGURE_WIDTH
			  : *column->text                                ? BYTES_WIDTH
									 : PLAIN_WIDTH;

	return (int)fmax(least, (double)text_width(title_of(column)));
}

/* A line that is no row has a # in place of its first space. */
static const char *comment(struct strings cells)
{
	char *line = fmt(" %s", join(cells, " "));
	size_t length = strlen(line);

	line[0] = '#';
	while (line[length - 1] == ' ')
		line[--length] = '\0';
	return fmt("%s\n", line);
}

static const char *placement_line(const struct sweep *sweep)
{
	int shared = 0;
	int apart = 0;
	int in_place = 0;

	EACH(column, sweep->columns) {
		const int width = width_of(column) + 1;

		if (is_in_place(column))
			in_place += width;
		else if (tag_find(sweep->columns, fmt(SWEEP_IN_PLACE "%s", column->key)))
			apart += width;
		else
			shared += width;
	}
	if (!in_place)
		return "";
	return fmt("#%*s%*s\n", shared + apart * 3 / 4, "out-of-place", in_place - 2, "in-place");
}

const char *table_head(const struct result *result)
{
	struct strings titles = { 0 };
	struct strings units = { 0 };

	EACH(column, result->sweep->columns) {
		*PUSH(titles) = fmt("%*s", width_of(column), title_of(column));
		*PUSH(units) = fmt("%*s", width_of(column),
				   *column->text ? fmt("(%s)", printable(column->text)) : "");
	}
	return fmt("# %s, %s\n%s%s%s", printable(result->check), printable(result->subject),
		   placement_line(result->sweep), comment(titles), comment(units));
}

const char *table_row(const struct result *result, struct tags point)
{
	struct strings cells = { 0 };

	EACH(column, result->sweep->columns) {
		const struct tag *own = tag_find(point, column->key);
		const struct tag *value = own ? own : tag_find(result->details, column->key);
		const char *text = !value ? "N/A"
				   : value->text
					   ? printable(value->text)
					   : fmt("%.*f", is_whole(column) ? 0 : 2, value->number);

		*PUSH(cells) = fmt("%*s", width_of(column), text);
	}
	return fmt(" %s\n", join(cells, " "));
}

void table_write(FILE *out, const struct result *result)
{
	fputs(table_head(result), out);
	EACH(point, result->sweep->points)
		fputs(table_row(result, *point), out);
	fputc('\n', out);
}
