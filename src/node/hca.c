#include "node/hca.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
	/* On some InfiniBand cards each entry read is a firmware command; NCCL looks at two. */
	INFINIBAND_GIDS_READ = 8,
	/* The headers that the kernel takes off an interface's MTU for RoCE. */
	ROCE_HEADERS = 96,
	NODE_TYPE_RNIC = 4,
	SWITCH_MANAGER_FUNCTIONS = 4,
};

static const char *const switch_manager_boards[] = { "MT_0000001121", "NVD0000000079" };

/* "4: ACTIVE" gives "ACTIVE". */
static const char *read_state(const struct root *root, const char *folder, const char *name)
{
	const char *text = root_text(root, folder, name);

	return contains(text, ": ") ? strstr(text, ": ") + 2 : text;
}

static const char *known_state(const char *state)
{
	return strings_have(split("NOP DOWN INIT ARMED ACTIVE ACTIVE_DEFER", " "), state) ? state
											  : NULL;
}

static bool gid_is_empty(const struct address *address)
{
	static const struct address zero = { { 0 } };
	static const struct address no_interface = { { 0xfe, 0x80 } };

	return !memcmp(address, &zero, sizeof(zero)) ||
	       !memcmp(address, &no_interface, sizeof(zero));
}

static void read_gids(const struct root *root, const char *folder, struct port *port)
{
	struct strings slots = root_list(root, fmt("%s/gids", folder));

	EACH(slot, slots) {
		struct gid gid = { 0 };
		const char *text;
		const char *type;
		long index;

		if (!parse_count(*slot, USHRT_MAX, &index))
			continue;
		gid.index = (int)index;
		port->gid_slots = gid.index + 1;
		if (!port_is_roce(port) && index >= INFINIBAND_GIDS_READ)
			continue;
		text = root_text(root, folder, fmt("gids/%ld", index));
		if (!text || !*text)
			continue;
		if (!address_parse(text, &gid.address))
			port->garbled_gid = fmt("%s/gids/%ld", folder, index);
		if (port->garbled_gid || gid_is_empty(&gid.address))
			continue;
		type = root_text(root, folder, fmt("gid_attrs/types/%ld", index));
		gid.roce_version = contains(type, "RoCE v2") ? 2 : contains(type, "RoCE v1");
		gid.netdev = root_text(root, folder, fmt("gid_attrs/ndevs/%ld", index));
		gid.netdev_is_down = gid.netdev && netdev_link(root, gid.netdev) == LINK_DOWN;
		*PUSH(port->gids) = gid;
	}
}

static const char *find_netdev(const struct root *root, const char *device, const struct port *port)
{
	const char *parent = root_text(root, device, "parent");
	const char *folder = fmt("%s/device/net", device);
	struct strings names = root_list(root, folder);

	if (parent)
		return parent;
	if (port->gids.count && port->gids.at[0].netdev)
		return port->gids.at[0].netdev;
	EACH(name, names)
		if (root_number(root, folder, fmt("%s/dev_port", *name), 0) == port->number - 1)
			return *name;
	return NULL;
}

static void read_port(const struct root *root, const char *device, struct port *port)
{
	const char *folder = fmt("%s/ports/%d", device, port->number);
	const char *link_layer = root_text(root, folder, "link_layer");
	const char *rate = root_text(root, folder, "rate");
	const char *netdev;

	port->state = known_state(read_state(root, folder, "state"));
	port->physical_state = read_state(root, folder, "phys_state");
	port->link_layer = same(link_layer, "InfiniBand") ? LINK_LAYER_INFINIBAND
			   : same(link_layer, "Ethernet") ? LINK_LAYER_ETHERNET
			   : link_layer                   ? LINK_LAYER_OTHER
							  : LINK_LAYER_UNKNOWN;
	if (rate && strtod(rate, NULL) > 0)
		port->rate = strtod(rate, NULL);
	if (!port_is_active(port) && port->link_layer == LINK_LAYER_INFINIBAND)
		port->times_downed = root_number(root, folder, "counters/link_downed", 0);
	read_gids(root, folder, port);

	netdev = port->link_layer == LINK_LAYER_ETHERNET ? find_netdev(root, device, port) : NULL;
	if (netdev)
		port->netdev = netdev_read(root, netdev);
	else if (port_is_roce(port))
		port->netdev_is_hidden = root_has(root, fmt("%s/device/net", device));
	/* Where the bond is only in software, each member keeps an RDMA device of its own. */
	if (netdev && (contains(port->hca->name, "bond") || port->hca->is_software ||
		       !root_link_name(root, fmt("/sys/class/net/%s", netdev), "master")))
		port->bond = bond_read(root, netdev);
}

static const struct pci_function *find_function(const struct root *root, const char *name,
						struct pci_functions bus)
{
	const char *device = fmt("/sys/class/infiniband/%s", name);
	const struct pci_function *function = pci_read(root, fmt("%s/device", device));

	if (!function)
		function = pci_read(root, fmt("%s/../..", device));
	EACH(candidate, bus)
		if (!function && root_has(root, fmt("%s/infiniband/%s", candidate->path, name)))
			function = candidate;
	return function;
}

/* Only some functions of the card carry the mark. Reading VPD is slow, and needs root. */
static bool card_manages_switches(const struct root *root, const struct pci_function *function,
				  struct pci_functions bus)
{
	struct strings card = { 0 };
	char vpd[1024];

	EACH(other, bus)
		if (function && !other->is_virtual && pci_same_card(other, function))
			*PUSH(card) = other->path;
	if (card.count < SWITCH_MANAGER_FUNCTIONS || function->class != PCI_CLASS_INFINIBAND)
		return false;
	EACH(path, card)
		if (memmem(vpd, root_bytes(root, fmt("%s/vpd", *path), vpd, sizeof(vpd)), "SW_MNG",
			   6))
			return true;
	return false;
}

static struct hca *identify(const struct root *root, const char *name, struct pci_functions bus)
{
	struct hca *hca = keep(1, sizeof(*hca));

	hca->name = name;
	hca->pci = find_function(root, name, bus);
	return hca;
}

static void add_ports(const struct root *root, const struct hca *hca, struct ports *ports)
{
	struct strings numbers = root_list(root, fmt("/sys/class/infiniband/%s/ports", hca->name));
	long number;

	EACH(text, numbers)
		if (parse_count(*text, UCHAR_MAX, &number))
			*PUSH(*ports) = (struct port){ .hca = hca,
						       .name = fmt("%s:%ld", hca->name, number),
						       .number = (int)number,
						       .rate = NAN };
}

const struct hca *hca_outline(const struct root *root, const char *name, struct pci_functions bus,
			      struct ports *ports)
{
	const struct hca *hca = identify(root, name, bus);

	add_ports(root, hca, ports);
	return hca;
}

const struct hca *hca_read(const struct root *root, const char *name, struct pci_functions bus,
			   struct ports *ports)
{
	const char *device = fmt("/sys/class/infiniband/%s", name);
	struct hca *hca = identify(root, name, bus);
	size_t first = ports->count;

	hca->model = root_text(root, device, "hca_type");
	hca->board = root_text(root, device, "board_id");
	hca->firmware = root_text(root, device, "fw_ver");
	hca->guid = root_text(root, device, "node_guid");
	hca->is_iwarp = root_number(root, device, "node_type", 0) == NODE_TYPE_RNIC;
	hca->is_software = root_has(root, fmt("%s/parent", device)) ||
			   starts_with(root_text(root, device, "node_desc"), "Software iWARP");
	for (size_t i = 0; i < COUNT(switch_manager_boards); i++)
		hca->is_switch_manager |= same(hca->board, switch_manager_boards[i]);
	if (!hca->is_switch_manager)
		hca->is_switch_manager = card_manages_switches(root, hca->pci, bus);
	if (hca->is_switch_manager) /* reading its ports fills the kernel log with errors */
		return hca;
	add_ports(root, hca, ports);
	for (size_t i = first; i < ports->count; i++)
		read_port(root, device, &ports->at[i]);
	return hca;
}

bool hca_same_model(const struct hca *a, const struct hca *b)
{
	return (same(a->board, b->board) || (!a->board && !b->board)) &&
	       (!a->pci || !b->pci || a->pci->device == b->pci->device);
}

const char *port_folder(const struct port *port)
{
	return fmt("/sys/class/infiniband/%s/ports/%d", port->hca->name, port->number);
}

bool port_is_active(const struct port *port)
{
	return same(port->state, "ACTIVE");
}

bool port_is_roce(const struct port *port)
{
	return port->link_layer == LINK_LAYER_ETHERNET && !port->hca->is_iwarp;
}

const char *port_kind(const struct port *port)
{
	const struct pci_function *pci = port->hca->pci;

	if (port->link_layer == LINK_LAYER_INFINIBAND)
		return "InfiniBand";
	if (port->link_layer == LINK_LAYER_ETHERNET)
		return port->hca->is_iwarp ? "iWARP" : "RoCE";
	if (pci ? pci->vendor == PCI_VENDOR_AMAZON : starts_with(port->hca->name, "efa"))
		return "EFA";
	return port->link_layer == LINK_LAYER_OTHER ? "another link layer"
						    : "an unknown link layer";
}

long port_roce_mtu(const struct port *port)
{
	long mtu = 4096;

	if (!port_is_roce(port) || port->netdev.mtu <= 0)
		return 0;
	while (mtu > 256 && mtu + ROCE_HEADERS > port->netdev.mtu)
		mtu /= 2;
	return mtu;
}

const struct gid *port_gid(const struct port *port, long index)
{
	EACH(gid, port->gids)
		if (gid->index == index)
			return gid;
	return NULL;
}

bool port_is_called(const struct port *port, const char *name)
{
	return same(name, port->name) || same(name, port->hca->name);
}

const char *port_subnet(const struct root *root, const struct port *port, const struct gid *gid)
{
	struct subnet subnet = { .bits = 64 };

	if (!gid ||
	    (port_is_roce(port) && (root->folder || !net_subnet_of(&gid->address, &subnet))))
		return NULL;
	if (!port_is_roce(port)) {
		subnet.base = gid->address;
		/* These hold the FLID, by which other subnets reach the port's leaf switch. */
		subnet.base.bytes[4] = subnet.base.bytes[5] = 0;
	}
	for (int bit = subnet.bits; bit < 8 * ADDRESS_BYTES; bit++)
		subnet.base.bytes[bit / 8] &= (uint8_t) ~(0x80U >> (bit % 8));
	return subnet_text(&subnet);
}
