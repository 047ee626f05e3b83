extern volatile long sink;

static inline __attribute__((always_inline)) void leaf(long n) {
    sink = n * 7;
}

static inline __attribute__((always_inline)) void middle(long n) {
    sink += n;
    leaf(n + 1);
    sink -= 3;
}

void other(long n);
