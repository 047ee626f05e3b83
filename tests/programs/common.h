// What the programs here share. Each prints "ok" last if it was not disturbed.
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(c) ((c) ? (void)0 : errx(1, "line %d: %s (errno %d)", __LINE__, #c, errno))
#define NAMED __attribute__((noinline))
// Keeps the call before it from becoming a jump.
#define KEEP_FRAME __asm__ volatile("")

static inline double seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

// Calls two functions by turns for four seconds, and prints the wall time of each.
static inline void time_by_turns(void (*first)(void), void (*second)(void)) {
  double in_first = 0, in_second = 0;
  while (in_first + in_second < 4) {
    double start = seconds(CLOCK_MONOTONIC);
    first();
    double between = seconds(CLOCK_MONOTONIC);
    second();
    in_first += between - start, in_second += seconds(CLOCK_MONOTONIC) - between;
  }
  printf("%f %f\n", in_first, in_second);
}

// Uses this much of the thread's CPU time, in the function where it stands.
#define SPIN(ms)                                                                                      \
  for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + (ms) / 1e3; seconds(CLOCK_THREAD_CPUTIME_ID) < end;) \
    for (volatile int turn = 0; turn < 50000; turn++) {}
