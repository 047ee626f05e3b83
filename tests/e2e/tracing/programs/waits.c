// build: cc -D_GNU_SOURCE -O2 -g -pthread waits.c -o waits
// Each by_* function waits once, for 50 ms.
#include <linux/futex.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <threads.h>

#include "check.h"

int old_wait(pthread_cond_t *, pthread_mutex_t *), old_signal(pthread_cond_t *), old_destroy(pthread_cond_t *);
__asm__(".symver old_wait, pthread_cond_wait@GLIBC_2.2.5");
__asm__(".symver old_signal, pthread_cond_signal@GLIBC_2.2.5");
__asm__(".symver old_destroy, pthread_cond_destroy@GLIBC_2.2.5");

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER, monitor = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER, old_style = PTHREAD_COND_INITIALIZER;
static struct {
    long padding[2];
    pthread_rwlock_t lock;
} table = {.lock = PTHREAD_RWLOCK_INITIALIZER};
static pthread_barrier_t meeting;
static sem_t *tokens, ready;
static mtx_t standard;
static int word;

static struct timespec *soon(clockid_t clock) {
    static struct timespec time;
    clock_gettime(clock, &time);
    time.tv_nsec += 50000000, time.tv_sec += time.tv_nsec / 1000000000, time.tv_nsec %= 1000000000;
    return &time;
}

// The helper's 50 ms begin once the main thread is running again, however late that is.
#define WAY(name, before, after, wait)       \
    static _Atomic int begun_##name;         \
    static void *help_##name(void *unused) { \
        before, sem_post(&ready);            \
        while (!begun_##name) usleep(1000);  \
        usleep(50000), after;                \
        return unused;                       \
    }                                        \
    NAMED void by_##name(pthread_t helper) { begun_##name = 1, CHECK(wait); }
#define RUN(name) by_##name(helped(help_##name))
#define LOCK(mutex) pthread_mutex_lock(mutex)
#define UNLOCK(mutex) pthread_mutex_unlock(mutex)
#define WRITING pthread_rwlock_wrlock(&table.lock)
#define DONE pthread_rwlock_unlock(&table.lock)

WAY(mutex, LOCK(&gate), UNLOCK(&gate), !LOCK(&gate))
WAY(timed_mutex, 0, 0, pthread_mutex_timedlock(&gate, soon(CLOCK_REALTIME)) == ETIMEDOUT)
WAY(clock_mutex, 0, 0, pthread_mutex_clocklock(&gate, CLOCK_MONOTONIC, soon(CLOCK_MONOTONIC)) == ETIMEDOUT)
WAY(standard_mutex, mtx_lock(&standard), mtx_unlock(&standard), mtx_lock(&standard) == thrd_success)
WAY(reader, WRITING, DONE, !pthread_rwlock_rdlock(&table.lock) && !DONE)
WAY(writer, WRITING, DONE, !WRITING && !DONE)
WAY(condition, 0, (LOCK(&monitor), UNLOCK(&monitor), pthread_cond_signal(&changed)), !pthread_cond_wait(&changed, &monitor))
WAY(old_condition, 0, (LOCK(&monitor), UNLOCK(&monitor), old_signal(&old_style)), !old_wait(&old_style, &monitor) && !old_destroy(&old_style))
WAY(timed_condition, 0, 0, pthread_cond_timedwait(&changed, &monitor, soon(CLOCK_REALTIME)) == ETIMEDOUT)
WAY(clock_condition, 0, 0, pthread_cond_clockwait(&changed, &monitor, CLOCK_MONOTONIC, soon(CLOCK_MONOTONIC)) == ETIMEDOUT)
WAY(semaphore, 0, sem_post(tokens), !sem_wait(tokens))
WAY(timed_semaphore, 0, 0, sem_timedwait(tokens, soon(CLOCK_REALTIME)) == -1 && errno == ETIMEDOUT)
WAY(barrier, 0, pthread_barrier_wait(&meeting), pthread_barrier_wait(&meeting) <= 0)
WAY(join, 0, 0, !pthread_join(helper, NULL))
WAY(futex, 0, 0, syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, 0, soon(CLOCK_MONOTONIC), 0, ~0) == -1 && errno == ETIMEDOUT)

static pthread_t helped(void *(*help)(void *)) {
    pthread_t helper = start(help, NULL);
    sem_wait(&ready);
    return helper;
}

NAMED void uncontended(void) {
    pthread_mutex_t own = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    REPEAT(1000) CHECK(!LOCK(&own) && !UNLOCK(&own));
}

NAMED void relock(void) {
    pthread_mutex_t own = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    CHECK(!LOCK(&own) && LOCK(&own) == EDEADLK && syscall(SYS_getpid) == getpid());
}

int main(void) {
    sem_init(tokens = malloc(sizeof *tokens), 0, 0), sem_init(&ready, 0, 0);
    pthread_barrier_init(&meeting, NULL, 2), mtx_init(&standard, mtx_plain), LOCK(&monitor);
    RUN(mutex), RUN(timed_mutex), RUN(clock_mutex), RUN(standard_mutex), RUN(reader), RUN(writer);
    RUN(condition), RUN(old_condition), RUN(timed_condition), RUN(clock_condition);
    RUN(semaphore), RUN(timed_semaphore), RUN(barrier), RUN(join), RUN(futex);
    uncontended(), relock();
    puts("ok");
}
