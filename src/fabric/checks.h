/*
 * What `fabcheck fabric` looks for. Each check is one file, and adds results without a check's
 * name.
 */
#pragma once

#include "fabric/subnet.h"
#include "result/schema.h"

extern const struct schema ib_cables, ib_links, ib_uplinks, ib_rails, ib_ids, ib_errors;

/* Cables that moved or vanished. It comes first, and marks what the others need not repeat. */
void examine_cables(const struct ib_subnet *subnet, const struct ib_subnet *earlier,
		    struct results *results);
void examine_links(const struct ib_subnet *subnet, struct results *results);
void examine_uplinks(const struct ib_subnet *subnet, struct results *results);
void examine_rails(const struct ib_subnet *subnet, struct results *results);
void examine_ids(const struct ib_subnet *subnet, struct results *results);
