// build: cc -O1 -g -pthread -fno-omit-frame-pointer sampled.c -o framed && cc -O1 -g -pthread -fomit-frame-pointer sampled.c -o frameless
// Works in two threads and a child, and in the kernel.
#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, noclone))
#define WORK(steps) for (volatile long step = 0; step < (steps); step++)

NAMED void work_leaf(void) { WORK(30000000); }

NAMED void work_deep(int depth) {
    depth ? work_deep(depth - 1) : work_leaf();
    WORK(3000000);
}

NAMED void *work_in_thread(void *unused) {
    work_deep(5);
    return unused;
}

NAMED void work_in_child(void) { WORK(30000000); }

NAMED void work_in_kernel(void) {
    static char bytes[1 << 16];
    int file = open("/dev/urandom", O_RDONLY);
    for (int round = 0; round < 300 && read(file, bytes, sizeof bytes) > 0; round++) continue;
}

int main(void) {
    if (!fork()) return work_in_child(), 0;
    pthread_t thread;
    pthread_create(&thread, 0, work_in_thread, 0);
    work_leaf();
    work_in_kernel();
    return pthread_join(thread, 0) || wait(0) < 0;
}
