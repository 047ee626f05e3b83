// build: cc -O1 -g -fsanitize=address sanitized.c -o sanitized
// what: an AddressSanitizer build, whose leak checker traces its own threads at exit
// expect: checked_work about 0.3 s of CPU
#include "common.h"

NAMED void checked_work(void) { SPIN(300); }

int main(void) {
  checked_work();
  puts("ok");
}
