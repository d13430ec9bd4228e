/* What a port could run at, whatever it has trained to. */
#include <stdlib.h>
#include <string.h>

#include "hcas/hca_survey.h"

enum {
	FULL_WIDTH = 4
};

/* The fastest port in each of Mellanox's families. Slower models share the PCI ID. */
static const struct {
	long device;
	double rate;
} families[] = {
	{ 0x1003, 56 },  /* ConnectX-3 */
	{ 0x1007, 56 },  /* ConnectX-3 Pro */
	{ 0x1013, 100 }, /* ConnectX-4 */
	{ 0x1015, 50 },  /* ConnectX-4 Lx */
	{ 0x1017, 100 }, /* ConnectX-5 */
	{ 0x1019, 100 }, /* ConnectX-5 Ex */
	{ 0x101b, 200 }, /* ConnectX-6 */
	{ 0x101d, 200 }, /* ConnectX-6 Dx */
	{ 0x101f, 50 },  /* ConnectX-6 Lx */
	{ 0x1021, 400 }, /* ConnectX-7 */
	{ 0x1023, 800 }, /* ConnectX-8 */
	{ 0xa2d6, 200 }, /* BlueField-2 */
	{ 0xa2dc, 400 }, /* BlueField-3 */
};

static double family_rate(const struct hca *hca)
{
	long device = 0;

	if (hca->pci && hca->pci->vendor == PCI_VENDOR_MELLANOX)
		device = hca->pci->device;
	else if (!hca->pci && hca->model && starts_with(hca->model, "MT"))
		device = strtol(hca->model + 2, NULL, 10); /* MT4129 is 0x1021 */
	for (size_t i = 0; i < COUNT(families); i++)
		if (families[i].device == device)
			return families[i].rate;
	return NAN;
}

/* "200 Gb/sec (2X NDR)" gives 400. */
static double full_width_rate(struct scope *scope, const struct port *port)
{
	const char *text = NULL;
	long width;

	if (may_read(scope, port->hca->name, port->hca->name))
		text = root_text(&scope->node.root, port_folder(port), "rate");
	may_read(scope, NULL, NULL);
	text = text ? strchr(text, '(') : NULL;
	width = text ? strtol(text + 1, NULL, 10) : 0;
	return width > 0 ? port->rate * fmax(FULL_WIDTH / (double)width, 1) : NAN;
}

double hca_best_rate(struct scope *scope, const struct port *port)
{
	double rate = family_rate(port->hca);

	if (isnan(rate) && !port->hca->is_software)
		rate = full_width_rate(scope, port);
	return rate;
}
