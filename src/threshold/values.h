/* Checking the text of settings, limits and qualifiers against what a check declares. */
#pragma once

#include "threshold/thresholds.h"

/* Sets `quantity` for the types that are numbers; a flag is 0 or 1. */
bool value_parse(const struct value_spec *spec, const char *text, struct quantity *quantity,
		 struct error *error);
/* `spec` is NULL for a plug-in's metric. */
bool limit_parse(const struct metric_spec *spec, struct rule *rule, struct error *error);
/* Reads what stands between a header's brackets. */
bool section_parse(struct schemas schemas, const char *header, struct section *section,
		   struct error *error);
/* The names in an array of specs, added to a list. */
void value_names(const struct value_spec *specs, struct strings *names);
/* Refuses the key `name` in a section that has a qualifier other than those allowed. */
bool section_depends_only_on(const struct section *section, struct strings allowed,
			     const char *name, struct error *error);
