// build: cc -O2 -g brief_stretches.c -o brief_stretches
// what: records 400 stretches, each much shorter than the default interval
// expect: recorded_work about 0.8 s of CPU; unrecorded_work none
#include "common.h"
#include "collectorAPI.h"

NAMED void recorded_work(void) { SPIN(2); }
NAMED void unrecorded_work(void) { SPIN(0.7); }

int main(void) {
  for (int round = 0; round < 400; round++) {
    recorded_work();
    collector_pause();
    unrecorded_work();
    collector_resume();
  }
}
