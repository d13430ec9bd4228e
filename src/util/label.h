/* What terminals and launchers add to the lines that a program prints. */
#pragma once

/* Takes out the sequences that colour and steer a terminal, in place. */
char *remove_colours(char *line);

/* Past the line's number, as grep -n and cat -n give it. */
const char *after_line_number(const char *line);
/*
 * Past the label that says whose line it is, and one space: "3: " of srun, "gpu017: " of pdsh and
 * clush, "[1,3]<stdout>:" of Open MPI, "[3] " of MPICH or "[rank3]:" of torchrun.
 */
const char *after_label(const char *line);
