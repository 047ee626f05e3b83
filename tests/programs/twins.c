// build: cc -O2 -g twins.c -o twins
// what: sleeps for moments, which end while a collector on the same processor looks, and at length
// expect: the wall time of `briefly` and of `at_length` is what it prints, in seconds
#include "common.h"

NAMED void briefly(void) { for (int i = 0; i < 120; i++) usleep(20); KEEP_FRAME; }
NAMED void at_length(void) { usleep(10000); KEEP_FRAME; }

int main(void) {
  time_by_turns(briefly, at_length);
}
