// SPDX-License-Identifier: MIT
/* Finds a PCI device's shared memory. A mistyped address must not get another device written to. */
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/pci_regs.h>

#include "consumer/base/cleanup.h"
#include "consumer/store/link/wire.h"

#define DEVICES "/sys/bus/pci/devices"
#define IVSHMEM 0x11101af4 /* QEMU's, as device and vendor */
#define RESOURCE_PREFETCH 0x2000 /* reading it has no side effects */
#define HEX "+([[:xdigit:]])"

struct device {
	char address[32];
	int folder;
};

static FILE *open_attribute(const struct device *device, const char *name, const char *mode)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), DEVICES "/%s/%s", device->address, name);
	return fopen(path, mode);
}

static int parse_address(const char *text, struct device *device, struct error *error)
{
	unsigned long numbers[4] = { 0 };

	if (fnmatch("?(" HEX ":)" HEX ":" HEX ".[0-7]", text, FNM_EXTMATCH)) {
		error_usage(error, "'%s' is not a PCI address", text);
		return error_remedy(error, "write it as lspci does, such as pci:0000:00:04.0");
	}
	for (size_t i = strchr(text, ':') == strrchr(text, ':'); i < ARRAY_SIZE(numbers); i++) {
		char *end;

		numbers[i] = strtoul(text, &end, 16);
		text = end + 1;
	}
	snprintf(device->address, sizeof(device->address), "%04lx:%02lx:%02lx.%lx", numbers[0],
		 numbers[1], numbers[2], numbers[3]);
	return 0;
}

/* These drivers only hold a device for user space. */
static int check_unused(const struct device *device, struct error *error)
{
	char driver[PATH_MAX] = "";

	if (readlinkat(device->folder, "driver", driver, sizeof(driver) - 1) < 0 ||
	    !fnmatch("@(uio*|pci-stub)", basename(driver), FNM_EXTMATCH))
		return 0;
	error_set(error, -EBUSY, "the PCI device %s belongs to the driver %s", device->address,
		  basename(driver));
	return error_remedy(error, "check the address; if it is the board's, unbind that driver");
}

static int largest_prefetchable(const struct device *device)
{
	CLEANUP(fclose) FILE *file = open_attribute(device, "resource", "re");
	char line[128];
	u64 largest = 0;
	int found = -1;

	for (int bar = 0; file && bar < PCI_STD_NUM_BARS && fgets(line, sizeof(line), file);
	     bar++) {
		char *at = line;
		u64 start = strtoull(at, &at, 16), end = strtoull(at, &at, 16);

		if (strtoull(at, NULL, 16) & RESOURCE_PREFETCH && end - start > largest) {
			largest = end - start;
			found = bar;
		}
	}
	return found;
}

static int enable(const struct device *device, struct error *error)
{
	CLEANUP(fclose) FILE *file = open_attribute(device, "enable", "we");

	if (file && fputs("1", file) >= 0 && !fflush(file))
		return 0;
	error_errno(error, -errno, "cannot enable the PCI device %s", device->address);
	return error_remedy(error, "as root: echo 1 >" DEVICES "/%s/enable", device->address);
}

static int open_device(const struct device *device, struct wire **wire, struct error *error)
{
	CLEANUP(fclose) FILE *file = open_attribute(device, "config", "re");
	struct {
		u32 id;
		u16 command;
	} __packed config;
	char path[PATH_MAX], name[sizeof(device->address) + 4];
	struct wire_memory memory = { path, name, WIRE_HOST };
	int bar = largest_prefetchable(device), ret = check_unused(device, error), length;

	if (ret)
		return ret;
	if (bar < 0 || !file || !fread(&config, sizeof(config), 1, file)) {
		error_set(error, -ENODEV, "the PCI device %s has no memory to share",
			  device->address);
		return error_remedy(error,
				    "check the address: the link needs a prefetchable region");
	}
	if (!(config.command & PCI_COMMAND_MEMORY) && enable(device, error))
		return error_code(error);
	snprintf(name, sizeof(name), "pci:%s", device->address);
	/* Writing is many times faster where the architecture can combine writes. */
	length = snprintf(path, sizeof(path), DEVICES "/%s/resource%d_wc", device->address, bar);
	if (access(path, F_OK))
		path[length - strlen("_wc")] = '\0';
	memory.use = config.id == IVSHMEM ? WIRE_IF_BLANK : WIRE_IF_KNOWN;
	return wire_to_memory(&memory, wire, error);
}

static int open_address(const char *address, struct wire **wire, struct error *error)
{
	CLEANUP(close) int folder = -1;
	struct device device;
	char path[PATH_MAX];
	int ret = parse_address(address, &device, error);

	if (ret)
		return ret;
	snprintf(path, sizeof(path), DEVICES "/%s", device.address);
	device.folder = folder = open(path, O_PATH | O_CLOEXEC);
	if (folder >= 0)
		return open_device(&device, wire, error);
	error_set(error, -ENODEV, "there is no PCI device %s", device.address);
	return error_remedy(error, "'lspci -D' lists the addresses");
}

int wire_to_pci(const char *address, struct wire **wire, struct error *error)
{
	struct wire_memory file = { address, address, WIRE_HOST };
	int ret = *address == '/' ? wire_to_memory(&file, wire, error) :
				    open_address(address, wire, error);

	if (ret == -EMEDIUMTYPE)
		return error_remedy(error,
				    "check that it is the board's, and start the receiver first");
	return ret;
}
