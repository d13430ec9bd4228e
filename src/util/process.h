/* What /proc says of a process. Reading it never waits for the process itself. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "util/text.h"

enum {
	PROCESS_NAME_LENGTH = 15 /* the kernel keeps no more */
};

struct process {
	pid_t pid, parent, group;
	char name[PROCESS_NAME_LENGTH + 1];
	char state;                 /* R, S, D, T, Z, ... */
	long threads;               /* a zombie with several is still dying */
	unsigned long long started; /* with the pid, identifies it within one boot */
};

struct processes {
	LIST(struct process)
};

bool process_read(pid_t pid, struct process *process);
/* Whether the process that had this number and start time has yet to end. */
bool process_lives(pid_t pid, unsigned long long started);
struct processes processes_all(void);

/* These take a process's folder, such as /proc/self, or NULL. They can wait for the process. */

/* The path of its executable, or NULL. */
const char *process_program(const char *folder);
/* Its "cmdline" or "environ"; none if that cannot be read. */
struct strings process_strings(const char *folder, const char *name);
