// build: cc -O2 -g naps.c -o naps
// what: works and sleeps by turns, far faster than accounts are settled
// expect: `nap` waits for as many seconds as it prints, and `work` only for a processor
#include "common.h"

NAMED void work(void) { SPIN(3); }
NAMED void nap(void) { usleep(2000); KEEP_FRAME; }

int main(void) {
  double asleep = 0;
  for (int turn = 0; turn < 400; turn++) {
    work();
    asleep -= seconds(CLOCK_MONOTONIC);
    nap();
    asleep += seconds(CLOCK_MONOTONIC);
  }
  printf("%f\n", asleep);
}
