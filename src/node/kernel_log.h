/* The kernel's messages, one at a time: this boot's, a snapshot's, or those in a text file. */
#pragma once

#include "node/root.h"
#include "util/error.h"

struct kernel_message {
	const char *text; /* without stamps or headers; it lasts until the next message is read */
	/* Seconds: since boot in this boot's log, from any origin in a file. NAN if unknown. */
	double time;
	long long position; /* the kernel's sequence number, or the line's number in a file */
	bool is_stamped;
	const char *unlabelled; /* the text, if what it starts with is a host's label; or NULL */
};

struct kernel_reader {
	/* Returns whether the message bears on a verdict, and so belongs in a snapshot. */
	bool (*take)(void *user, const struct kernel_message *message);
	void *user;
};

/* This boot's log as far as the kernel still has it, or what a copy has of it. */
bool kernel_log_read(const struct root *root, struct kernel_reader reader, struct error *error);
/* Refuses a file that is missing, or no text. It takes nothing out of a pipe. */
bool kernel_log_vet(const char *path, struct error *error);
/* A file of any length, or a pipe. */
bool kernel_log_read_file(const char *path, struct kernel_reader reader, struct error *error);

/*
 * In kernel_log_line.c. Finds the message in a line of dmesg, /dev/kmsg, journalctl or syslog.
 * False for a line that is not the kernel's. Only /dev/kmsg's form sets the position.
 */
bool kernel_line_parse(char *whole, struct kernel_message *message);
