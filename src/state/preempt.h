/*
 * Active runs outside any job give way to a job that starts. Each holds a shared record lock on one
 * file in the state folder, so the kernel knows their numbers, and forgets them when they die.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Blocks PREEMPT_SIGNAL for the runner to find. True if this call is the one that took the lock. */
bool preempt_allow(const char *folder);
void preempt_forbid(void);
/* Ends all such runs, and counts them. False if one still has the devices at the deadline. */
bool preempt_others(const char *folder, double deadline, size_t *count);
