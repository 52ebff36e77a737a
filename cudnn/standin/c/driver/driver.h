// What the files of the fake libcuda.so.1 share.
#pragma once

#include "standin.h"

// calls.c
const char *call_name(void);
// admit traces a driver call. It fails with the given code if the call is the one to fail.
CUresult admit(CUresult injected);

// objects.c
extern struct object *live_objects;
const char *kind_name(enum kind);
// fresh_addresses returns unreadable pages that are never handed out again.
char *fresh_addresses(size_t size);

// context.c
int context_device(void);
// admit_in_context is admit for a call that needs a current context.
CUresult admit_in_context(CUresult injected);

// stream.c
void queue_append(struct object *owner, const struct work *);
void queue_clear(struct object *owner);
// queued_use returns work on any stream that uses the allocation, or null.
const struct work *queued_use(const struct object *allocation);

// graph.c
// capture_of returns the graph that the stream is being captured into, or null.
struct object *capture_of(const struct object *stream);
void abandon_capture(const struct object *stream);

// memory.c
bool allocation_holds(const struct object *allocation, const void *address);
