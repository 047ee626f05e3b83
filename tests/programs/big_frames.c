// build: cc -O2 -g big_frames.c -o big_frames
// what: two callers take turns above frames that outgrow perf's copy, or hold untouched pages
// expect: by_first about 0.45 s of CPU, by_second about 0.15 s and by_sparse about 0.2 s, all called from main
#include "common.h"

NAMED void first_work(void) { SPIN(15); }
NAMED void second_work(void) { SPIN(5); }
NAMED void sparse_work(void) { SPIN(200); }

NAMED void huge(void (*work)(void)) {
  volatile char buffer[200000];
  for (size_t at = 0; at < sizeof buffer; at += 1024) buffer[at] = 1;
  work();
  KEEP_FRAME;
}

NAMED void by_first(void) { huge(first_work); KEEP_FRAME; }
NAMED void by_second(void) { huge(second_work); KEEP_FRAME; }

NAMED void by_sparse(void) {
  volatile char buffer[40000];
  buffer[0] = 1;
  sparse_work();
  CHECK(buffer[0]);
}

int main(void) {
  by_sparse();
  for (int round = 0; round < 30; round++) by_first(), by_second();
  puts("ok");
}
