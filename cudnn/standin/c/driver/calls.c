// The lock, the trace, injected failures, violations, and the controls over them.
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "driver.h"

struct settings standin_settings;
bool standin_sticky;

// A log keeps its first lines only, so that a long run does not fill the memory.
enum { MAX_LINES = 1 << 20 };
struct log {
  FILE *file;
  char *text;
  size_t size;
  int64_t lines;
};

static struct log trace, violations;
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static __thread const char *call;
static __thread int depth;

void *standin_zeroed(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory) {
    fputs("GPU stand-in: out of host memory\n", stderr);
    abort();
  }
  return memory;
}

static void log_restart(struct log *log) {
  if (log->file) fclose(log->file);
  free(log->text);
  *log = (struct log){0};
  log->file = open_memstream(&log->text, &log->size);
}

static char *log_text(struct log *log) {
  fflush(log->file);
  return strdup(log->text);
}

static const char *environment(const char *name, const char *otherwise) {
  const char *value = getenv(name);
  return value && *value ? value : otherwise;
}

static void restart(void) {
  struct settings *s = &standin_settings;
  *s = (struct settings){
      .devices = atoi(environment("LSTMRT_STANDIN_DEVICES", "1")),
      .cudnn_version = atoi(environment("LSTMRT_STANDIN_CUDNN", "0")),
      .cudart_version = atoi(environment("LSTMRT_STANDIN_CUDART", "0")),
      .memory = 4LL << 30,
      .fail_call = -1,
      .last_math_type = -1,
  };
  sscanf(environment("LSTMRT_STANDIN_CAPABILITY", "6.1"), "%d.%d", &s->major, &s->minor);
  standin_sticky = false;
  log_restart(&trace);
  log_restart(&violations);
}

static struct settings *lock(void) {
  pthread_mutex_lock(&mutex);
  if (!trace.file) restart();
  return &standin_settings;
}

static void unlock(void) { pthread_mutex_unlock(&mutex); }

const char *standin_enter(const char *name) {
  lock();
  const char *outer = call;
  call = name;
  depth++;
  return outer;
}

void standin_leave(const char **outer_call) {
  call = *outer_call;
  depth--;
  unlock();
}

bool standin_nested(void) { return depth > 1; }

const char *call_name(void) { return call; }

bool standin_trace(void) {
  if (trace.lines < MAX_LINES) fprintf(trace.file, "%s\n", call);
  if (trace.lines++ != standin_settings.fail_call) return false;
  standin_sticky |= standin_settings.fail_sticky;
  return true;
}

CUresult admit(CUresult injected) {
  // The real cuDNN must find no device, so that it stops after checking its arguments.
  if (standin_nested()) return CUDA_ERROR_NO_DEVICE;
  bool fail = standin_trace();
  if (standin_sticky) return CUDA_ERROR_ILLEGAL_ADDRESS;
  return fail ? injected : CUDA_SUCCESS;
}

void standin_violation(const char *format, ...) {
  if (violations.lines++ >= MAX_LINES) return;
  va_list arguments;
  va_start(arguments, format);
  fprintf(violations.file, "%s: ", call);
  vfprintf(violations.file, format, arguments);
  fputc('\n', violations.file);
  va_end(arguments);
}

static void reset(void) {
  ENTER(__func__);
  restart();
}

static char *report(enum report what) {
  ENTER(__func__);
  if (what == REPORT_TRACE) return log_text(&trace);
  if (what == REPORT_VIOLATIONS) return log_text(&violations);
  struct log live = {0};
  log_restart(&live);
  for (struct object *o = live_objects; o; o = o->next) fprintf(live.file, "%s\n", kind_name(o->kind));
  fclose(live.file);
  return live.text;
}

const struct control standin_control = {reset, lock, unlock, report};
