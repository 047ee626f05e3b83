// build: cc -O2 -g counted.c -o counted
// what: makes known numbers of page faults and context switches, then prints the kernel's totals of both
// expect: touch_many 30000 page faults, touch_few 10000; nap 200 context switches
#include "common.h"
#include <sys/mman.h>
#include <sys/resource.h>

static inline __attribute__((always_inline)) void touch(size_t pages) {
  volatile char *memory = mmap(NULL, pages << 12, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void *)memory, pages << 12, MADV_NOHUGEPAGE);
  for (size_t page = 0; page < pages; page++) {
    memory[page << 12] = 1;
    // At full speed, the samples would fill perf's ring while the collector waits 3 ms for a processor.
    if (page % 50 == 0) SPIN(1);
  }
}

NAMED void touch_many(void) { touch(30000); }
NAMED void touch_few(void) { touch(10000); }
NAMED void nap(void) { for (int i = 0; i < 200; i++) usleep(5000); }

int main(void) {
  struct rusage usage;
  touch_many(), touch_few(), nap();
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld %ld\n", usage.ru_minflt + usage.ru_majflt, usage.ru_nvcsw + usage.ru_nivcsw);
}
