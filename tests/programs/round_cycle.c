// build: cc -O2 -g round_cycle.c -o round_cycle
// what: repeats a cycle of exactly 10 ms of CPU time, the length of the default interval
// expect: first_half and second_half about 1 s each
#include "common.h"

#define UNTIL(ms) while (seconds(CLOCK_THREAD_CPUTIME_ID) < (ms) / 1e3) for (volatile int turn = 0; turn < 20000; turn++) {}

NAMED void first_half(int cycle) { UNTIL(10 * cycle + 5); }
NAMED void second_half(int cycle) { UNTIL(10 * cycle + 10); }

int main(void) {
  for (int cycle = 0; cycle < 200; cycle++) first_half(cycle), second_half(cycle);
}
