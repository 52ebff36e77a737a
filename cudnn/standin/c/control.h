// What tests may set and ask. The Go package finds standin_control with dlsym.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum corruption {
  CORRUPT_OFFSETS = 1,
  CORRUPT_RESULTS = 2,
  CORRUPT_PERSISTENT = 4,
  CORRUPT_GRAPHS = 8,
};

struct settings {
  int devices;
  int major, minor;
  int cudnn_version, cudart_version; // 0: what the real library says
  int64_t memory;
  int64_t fail_call; // index in the trace, or -1
  bool fail_sticky;
  unsigned corruptions;
  int64_t standard_delay_ns;
  int last_math_type; // of the latest compute call, or -1
};

enum report { REPORT_TRACE, REPORT_VIOLATIONS, REPORT_LIVE };

struct control {
  void (*reset)(void);
  // lock stops all calls and lends the settings until unlock.
  struct settings *(*lock)(void);
  void (*unlock)(void);
  // report returns one line for each call, violation or live object. The caller frees it.
  char *(*report)(enum report);
};
