/* Loads and starts large libraries while the context is made and memory is tested. */
#pragma once

#include "util/json.h"

/* Begins with those that the request asks for, once. Whoever needs one still loads it as usual. */
void preload(const json_t *request);
/* Waits for that. Libraries read the environment as they load, so call this before changing it. */
void preload_finish(void);
/* Takes them further, where that was asked for: with a context, and then while the GPU works. */
void preload_with_context(void);
void preload_while_busy(void);
