// build: cc -O2 -g -fno-omit-frame-pointer -fno-optimize-sibling-calls generator.c -o generator
// Generates `first`, runs it for 0.2 s, puts `second` in its place and runs that for 0.4 s. The
// argument says how they are named: in a map, one that is late, rewritten or another user's, in a
// dump, through the API or not at all. With `fork` a child runs `second`; with `exec`, `none` does.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#include "collectorAPI.h"

// One keeps a frame pointer, and the other is shaped as CPython's trampolines are. Both call `rcx`.
static const unsigned char framed[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd1, 0x5d, 0xc3};
static const unsigned char frameless[] = {0x90, 0x48, 0x83, 0xec, 8, 0xff, 0xd1, 0x48, 0x83, 0xc4, 8, 0xc3};

static uint64_t now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

__attribute__((noinline)) void burn(long milliseconds) {
  uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000000;
  while (now(CLOCK_THREAD_CPUTIME_ID) < end)
    for (volatile int i = 0; i < 1000000; i++) {}
}

static FILE *file;
static const char *how;

static void announce(const char *name, void *code) {
  if (!strcmp(how, "api")) {
    collector_func_unload(code);
    collector_func_load(name, NULL, NULL, code, 16, 0, NULL);
  } else if (!strcmp(how, "dump")) {
    uint64_t load[] = {(uint64_t)72 << 32, now(CLOCK_MONOTONIC), 0, (uint64_t)code, (uint64_t)code, 16, 0, 0, 0};
    strcpy((char *)&load[7], name);
    fwrite(load, sizeof load, 1, file);
  } else if (strcmp(how, "none")) {
    if (!strcmp(how, "rewritten") && ftruncate(fileno(file), 0)) perror("ftruncate");
    fprintf(file, "%lx 10 %s\n", (unsigned long)code, name);
    if (strcmp(how, "late")) fflush(file);
    if (!strcmp(how, "foreign") && fchown(fileno(file), 1, 1)) perror("fchown");
  }
}

int main(int count, char **arguments) {
  char path[64];
  how = arguments[count - 1];
  sprintf(path, strcmp(how, "dump") ? "/tmp/perf-%d.map" : "jit-%d.dump", getpid());
  // A program takes longer to start than the collector takes to notice it.
  usleep(100000);
  if (strcmp(how, "api")) file = fopen(path, "a+");
  if (!strcmp(how, "dump")) {
    uint64_t header[] = {0x14a695444, 40, 0, 0, 0};
    fwrite(header, sizeof header, 1, file);
    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0);
  }
  char *code = mmap((void *)0x10000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  // A map has no times, so one that comes late could not tell two functions at one address apart.
  char *second = strcmp(how, "late") ? code : code + 16;
  memcpy(code, framed, sizeof framed);
  announce("first", code);
  ((void (*)(long, long, long, void (*)(long)))code)(200, 0, 0, burn);
  usleep(100000);
  memcpy(second, frameless, sizeof frameless);
  announce("second", second);
  if (!strcmp(how, "exec")) execl(arguments[0], arguments[0], "none", NULL);
  if (!strcmp(how, "fork") && fork()) return wait(NULL) < 0;
  ((void (*)(long, long, long, void (*)(long)))second)(400, 0, 0, burn);
  puts(path);
}
