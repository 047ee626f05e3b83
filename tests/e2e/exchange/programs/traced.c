// build: cc -O1 -g -fno-builtin -pthread traced.c -o traced
// Allocates, waits, reads, writes and starts itself again, all in ways that gprofng can see.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, noclone))

// gprofng 2.40 samples only the threads that this old version starts.
__asm__(".symver pthread_create,pthread_create@GLIBC_2.2.5");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *volatile kept;
static volatile long result;

NAMED void spin(long milliseconds) {
    struct timespec now;
    do {
        for (int step = 0; step < 1000000; step++) result += step;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while (now.tv_sec * 1000 + now.tv_nsec / 1000000 < milliseconds);
}

NAMED void *contend(void *unused) {
    pthread_mutex_lock(&lock);
    spin(300);
    pthread_mutex_unlock(&lock);
    return unused;
}

NAMED void churn(void) {
    for (int round = 0; round < 3000; round++) {
        kept = malloc(100 + round);
        if (round % 10) free(kept);
    }
    free(realloc(malloc(5000), 6000));
    char *pages = mmap(0, 3 << 12, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages + (1 << 12), 1 << 12);
    result += !!malloc(0);
}

NAMED void transfer(void) {
    char text[64] = "";
    int file = open("a<&b.txt", O_RDWR | O_CREAT, 0644), copy = dup(file);
    for (int round = 0; round < 20; round++) result += write(file, text, 50);
    lseek(copy, 0, SEEK_SET);
    while (read(copy, text, sizeof text) > 0) continue;
    result += close(file) + close(copy) + open("/no/such/file", O_RDONLY);
}

NAMED void in_child(void) { result += !!malloc(777); }

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "";
    if (!strcmp(mode, "child")) return in_child(), 0;
    if (!strcmp(mode, "alone")) return spin(600), 0;
    if (!strcmp(mode, "crash")) return in_child(), raise(SIGKILL);
    pthread_t threads[2];
    for (int index = 0; index < 2; index++) pthread_create(&threads[index], 0, contend, 0);
    for (int index = 0; index < 2; index++) pthread_join(threads[index], 0);
    churn();
    transfer();
    if (!fork()) execl(words[0], words[0], "child", NULL);
    return wait(0) < 0;
}
