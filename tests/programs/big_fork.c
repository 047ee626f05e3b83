// build: cc -O2 -g big_fork.c -o big_fork
// what: forks a process of 3 GB, which takes longer than a sampling interval
// expect: child_work about 0.3 s of CPU over three children
#include "common.h"
#include <sys/mman.h>

NAMED void child_work(void) { SPIN(100); }

int main(void) {
  size_t size = 3UL << 30;
  char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  CHECK(memory != MAP_FAILED);
  madvise(memory, size, MADV_NOHUGEPAGE);
  // Reading maps the shared page of zeroes: fork has all the page tables to copy, at no cost in memory.
  memory[0] = 1;
  for (size_t at = 4096; at < size; at += 4096) CHECK(((volatile char *)memory)[at] == 0);
  for (int i = 0; i < 3; i++) {
    int status;
    pid_t child = fork();
    // No probe can stop a process that is exiting, so it takes its page tables down before that.
    if (child == 0) child_work(), _exit(munmap(memory, size));
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
  }
  puts("ok");
}
