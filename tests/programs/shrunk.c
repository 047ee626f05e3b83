// build: cc -O2 -g shrunk.c -o shrunk
// what: takes 64 MiB from a stopped child, by cutting the file that it maps
// expect: that much less is resident at the sample point "after" than at "before"
#include "common.h"
#include "collectorAPI.h"
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

int main(void) {
  int size = 64 << 20, file = memfd_create("pages", 0);
  CHECK(ftruncate(file, size) == 0);
  pid_t child = fork();
  if (child == 0) memset(mmap(NULL, size, PROT_WRITE, MAP_SHARED, file, 0), 1, size), _exit(raise(SIGSTOP));
  CHECK(waitpid(child, NULL, WUNTRACED) == child);
  collector_sample("before");
  CHECK(ftruncate(file, 0) == 0);
  collector_sample("after");
  CHECK(kill(child, SIGKILL) == 0 && wait(NULL) == child);
}
