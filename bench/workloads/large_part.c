// build: cc -O1 -g -c large_part.c -o large_part.o
// truth: has no global symbol, so it can be linked any number of times into one large program. Each
//        copy brings 1,024 functions with inlined code, and runs them all before main.
static volatile unsigned long state = 1;

static inline __attribute__((always_inline)) void step(unsigned long factor) { state = state * factor + 1; }
static inline __attribute__((always_inline)) void steps(unsigned long factor) { step(factor), step(factor + 2); }

#define EACH_4(use, name) use(name##0) use(name##1) use(name##2) use(name##3)
#define EACH_16(use, name) EACH_4(use, name##0) EACH_4(use, name##1) EACH_4(use, name##2) EACH_4(use, name##3)
#define EACH_64(use, name) EACH_16(use, name##0) EACH_16(use, name##1) EACH_16(use, name##2) EACH_16(use, name##3)
#define EACH_256(use, name) EACH_64(use, name##0) EACH_64(use, name##1) EACH_64(use, name##2) EACH_64(use, name##3)
#define EACH(use) EACH_256(use, parse_) EACH_256(use, check_) EACH_256(use, lower_) EACH_256(use, emit_)

#define DEFINE(name)                                                                \
  __attribute__((noipa)) static void name(void) {                                   \
    for (int turn = 0; turn < 300; turn++) steps(__COUNTER__), steps(__COUNTER__); \
  }
#define CALL(name) name();

EACH(DEFINE)

__attribute__((constructor)) static void run(void) { EACH(CALL) }
