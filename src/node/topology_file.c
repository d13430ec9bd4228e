/* NCCL's topology XML: <cpu numaid=...> elements that hold nested <pci busid=...> elements. */
#include <expat.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "node/topology.h"
#include "util/file.h"

enum {
	MAX_FILE_BYTES = 1024 * 1024,
	MAX_DEPTH = 32
};

struct reader {
	struct topology *topology;
	long numa;
	struct pci_switch open[MAX_DEPTH]; /* the enclosing <pci> elements */
	size_t depth;
};

static const char *attribute(const XML_Char **attributes, const char *name)
{
	for (; *attributes; attributes += 2)
		if (same(attributes[0], name))
			return attributes[1];
	return "";
}

static long number(const XML_Char **attributes, const char *name)
{
	const char *text = attribute(attributes, name);

	return *text ? strtol(text, NULL, 0) : -1;
}

static void start_element(void *user, const XML_Char *name, const XML_Char **attributes)
{
	struct reader *reader = user;
	struct pci_switches above = { reader->open, reader->depth };

	if (same(name, "cpu"))
		reader->numa = number(attributes, "numaid");
	if (!same(name, "pci") || reader->depth++ >= MAX_DEPTH)
		return;
	reader->open[above.count] = (struct pci_switch){
		.address = lowered(attribute(attributes, "busid")),
		.vendor = number(attributes, "vendor"),
		.device = number(attributes, "device"),
		.subsystem_vendor = number(attributes, "subsystem_vendor"),
		.subsystem_device = number(attributes, "subsystem_device"),
	};
	topology_add(reader->topology, reader->open[above.count].address, above, reader->numa);
}

static void end_element(void *user, const XML_Char *name)
{
	if (same(name, "pci"))
		((struct reader *)user)->depth--;
}

static bool has_byte_order_mark(const char *path)
{
	unsigned char first = 0;
	struct stat info;

	if (stat(path, &info) == 0 && S_ISREG(info.st_mode))
		root_bytes(&(struct root){ 0 }, path, &first, 1);
	return first >= 0xef;
}

bool topology_read_file(struct topology *topology, const char *path, struct error *error)
{
	struct reader reader = { .topology = topology, .numa = -1 };
	const char *text = file_read_text(path, MAX_FILE_BYTES, error);
	XML_Parser parser;
	bool parsed;

	if (!text)
		return false;
	if (has_byte_order_mark(path))
		return error_set(error, "%s:1: NCCL does not read past a byte-order mark", path);
	parser = XML_ParserCreate(NULL);
	XML_SetUserData(parser, &reader);
	XML_SetElementHandler(parser, start_element, end_element);
	parsed = XML_Parse(parser, text, (int)strlen(text), XML_TRUE) == XML_STATUS_OK;
	if (!parsed)
		error_set(error, "%s:%lu: %s", path, XML_GetCurrentLineNumber(parser),
			  XML_ErrorString(XML_GetErrorCode(parser)));
	else if (!topology->places.count)
		error_set(error, "%s: no <pci> element: this is not NCCL's format", path);
	else
		topology->file = path;
	XML_ParserFree(parser);
	return topology->file != NULL;
}
