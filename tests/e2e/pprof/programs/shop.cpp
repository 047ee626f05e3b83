// build: g++ -O1 -g -pthread shop.cpp -o shop -ldl
// Burns time and keeps blocks along a few known paths. With an argument, writes tcmalloc's sampled heap
// and growth stacks too.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <string>

#define NOINLINE __attribute__((noinline))

volatile double sink;
void *volatile kept;

static inline __attribute__((always_inline)) double square(double x) { return x * x / (x + 1.5); }

NOINLINE void burn(double seconds) {
  for (clock_t end = clock() + seconds * CLOCKS_PER_SEC; clock() < end;)
    for (int i = 0; i < 1000000; i++)
      sink = sink + square(i);
}

NOINLINE void stock(int blocks) {
  while (blocks--) kept = malloc(1000);
}

NOINLINE void stock(double megabytes) { kept = malloc(megabytes * (1 << 20)); }

NOINLINE void churn() {
  for (int i = 0; i < 500; i++) free(kept = malloc(20000));
}

// Named much as an allocator's functions are.
extern "C" NOINLINE void do_free() { kept = malloc(300000); }
extern "C" NOINLINE void tc_new_connection() { kept = new char[400000]; }

NOINLINE void descend(int depth) {
  if (depth) descend(depth - 1);
  else burn(0.1);
  sink = depth;
}

NOINLINE void *worker(void *) {
  pthread_setname_np(pthread_self(), "my worker");
  stock(3000);
  return nullptr;
}

static void write_report(const char *method, const char *path) {
  auto instance = (void *(*)())dlsym(RTLD_DEFAULT, "_ZN15MallocExtension8instanceEv");
  std::string text, symbol = std::string("_ZN15MallocExtension") + method;
  symbol += "EPNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
  ((void (*)(void *, std::string *))dlsym(RTLD_DEFAULT, symbol.c_str()))(instance(), &text);
  FILE *file = fopen(path, "w");
  fputs(text.c_str(), file);
  fclose(file);
}

int main(int count, char **) {
  burn(0.2);
  descend(3);
  stock(5000);
  stock(8.);
  churn();
  do_free();
  tc_new_connection();
  pthread_t thread;
  pthread_create(&thread, nullptr, worker, nullptr);
  pthread_join(thread, nullptr);
  if (count > 1) {
    write_report("13GetHeapSample", "sampled.heap");
    write_report("19GetHeapGrowthStacks", "growth.heap");
  }
}
