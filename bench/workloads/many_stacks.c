// build: cc -O1 -g -pthread -fno-optimize-sibling-calls many_stacks.c -o many_stacks
// truth: 4 threads make 1,000,000 allocations in all, from 100,000 stacks of 24 to 32 frames over
//        4,096 functions. As in a real program, the stacks branch little near their roots.
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

enum { THREADS = 4, ALLOCATIONS = 1000000, STACKS = 100000, FUNCTIONS = 4096, LIVE = 16 };

struct walk {
  uint64_t route, place;
  int depth;
};

typedef void *step(struct walk *walk);
static step *const steps[FUNCTIONS];

static uint64_t mix(uint64_t x) {
  x = (x ^ x >> 31) * 0x9e3779b97f4a7c15;
  return x ^ x >> 29;
}

// The earlier of a function's callees are the likelier, and so are the earlier functions.
static __attribute__((noinline)) step *next(struct walk *walk) {
  uint64_t lot = mix(walk->route * 64 + ++walk->depth);
  int choices = walk->depth < 4 ? 1 : walk->depth < 12 ? 3 : 8;
  walk->place = mix(walk->place + 1 + lot % (1 + (lot >> 32) % choices));
  uint64_t function = walk->place % FUNCTIONS >> (walk->place >> 32) % 4;
  return walk->depth > 24 + (int)(walk->route % 9) ? NULL : steps[function];
}

#define EACH_4(use, name) use(name##0) use(name##1) use(name##2) use(name##3)
#define EACH_16(use, name) EACH_4(use, name##0) EACH_4(use, name##1) EACH_4(use, name##2) EACH_4(use, name##3)
#define EACH_64(use, name) EACH_16(use, name##0) EACH_16(use, name##1) EACH_16(use, name##2) EACH_16(use, name##3)
#define EACH_256(use, name) EACH_64(use, name##0) EACH_64(use, name##1) EACH_64(use, name##2) EACH_64(use, name##3)
#define EACH_1024(use, name) EACH_256(use, name##0) EACH_256(use, name##1) EACH_256(use, name##2) EACH_256(use, name##3)
#define EACH(use) EACH_1024(use, parse_) EACH_1024(use, check_) EACH_1024(use, lower_) EACH_1024(use, emit_)

#define DEFINE(name)                                             \
  static void *name(struct walk *walk) {                         \
    step *callee = next(walk);                                   \
    return callee ? callee(walk) : malloc(16 + walk->route % 99); \
  }
#define LIST(name) name,

EACH(DEFINE)
static step *const steps[FUNCTIONS] = {EACH(LIST)};

static void *work(void *first) {
  void *live[LIVE] = {0};
  for (uintptr_t i = (uintptr_t)first; i < ALLOCATIONS; i += THREADS) {
    struct walk walk = {.route = i * 7 % STACKS};
    free(live[i / THREADS % LIVE]);
    live[i / THREADS % LIVE] = steps[0](&walk);
  }
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  for (uintptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)i);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
