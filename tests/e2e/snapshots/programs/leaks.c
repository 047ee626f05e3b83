// Blocks that are lost, and blocks that only one unusual kind of root keeps.
// build: cc -g $FLAGS -pthread leaks.c -o leaks
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CASE __attribute__((noipa)) static

struct node {
  struct node *volatile next;
  long payload[2];
};

static struct node *volatile kept, *volatile kept_cycle;
static char *volatile middle, *volatile past_the_end, *volatile reused;
static __thread void *volatile per_thread;
static void *volatile freed_by_destructor, *volatile read_only, *volatile roomy, *volatile grown;
static sem_t started;

CASE struct node *list(int length) {
  struct node *head = NULL;
  while (length--) {
    struct node *node = malloc(sizeof *node);
    node->next = head;
    head = node;
  }
  return head;
}

CASE struct node *cycle(int length) {
  struct node *head = list(length), *last = head;
  while (last->next) last = last->next;
  return last->next = head;
}

CASE void keep_list(void) { kept = list(100); }
CASE void keep_cycle(void) { kept_cycle = cycle(10); }
CASE void keep_by_middle(void) { middle = (char *)malloc(1000) + 501; }
CASE void keep_in_thread_local(void) { per_thread = malloc(77); }
CASE void lose_list(void) { list(50)->payload[0] = 0; }
CASE void lose_cycle(void) { cycle(7)->payload[0] = 0; }
CASE void lose_by_end(void) { past_the_end = (char *)malloc(64) + 64; }

CASE void keep_in_mapping(void) {
  void *volatile *page = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  page[9000] = malloc(300000);
}

// Its only pointer lies in a freed block, whose memory is then handed out again.
CASE void lose_in_freed_block(void) {
  void *volatile *holder = malloc(200);
  holder[10] = malloc(123);
  free((void *)holder);
}

CASE void keep_reused_memory(void) { reused = malloc(200); }

CASE void keep_read_only(void) {
  void **page = read_only = aligned_alloc(4096, 4096);
  *page = malloc(13);
  mprotect(page, 4096, PROT_READ);
}

CASE void keep_in_wiped_page(void) {
  void *volatile *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void *)page, 4096, MADV_WIPEONFORK);
  *page = malloc(14);
}

CASE void keep_in_slack(void) {
  void *volatile *holder = roomy = malloc(9);
  holder[malloc_usable_size((void *)holder) / 8 - 1] = malloc(15);
}

// The same where a block grows over the freed one.
CASE void lose_under_realloc(void) {
  void *volatile small = malloc(3000), *volatile *holder = malloc(3000), *volatile fence = malloc(3000);
  holder[100] = malloc(17);
  free((void *)holder);
  grown = realloc(small, 6000);
  free(fence);
}

CASE void *lose_in_ended_thread(void *unused) {
  void *volatile local = malloc(444);
  per_thread = malloc(45);
  (void)local;
  return unused;
}

CASE void *keep_on_thread_stack(void *unused) {
  void *volatile local = malloc(555);
  per_thread = malloc(56);
  sem_post(&started);
  pause();
  return local ? unused : NULL;
}

// The allocator's pointer to its unused memory lies within the last block.
CASE void lose_last_block(void) { *(volatile char *)malloc(100008) = 0; }

__attribute__((destructor)) static void destructor(void) { free(freed_by_destructor); }

CASE void leave(const char *way) {
  if (!strcmp(way, "exit")) exit(0);
  if (!strcmp(way, "_exit")) _exit(0);
}

int main(int argc, char **argv) {
  pthread_t thread;
  void *volatile held_by_main = malloc(999);
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ok");
  freed_by_destructor = malloc(11);
  sem_init(&started, 0, 0);
  pthread_create(&thread, NULL, keep_on_thread_stack, NULL);
  sem_wait(&started);
  pthread_create(&thread, NULL, lose_in_ended_thread, NULL);
  pthread_join(thread, NULL);
  keep_list(), keep_cycle(), keep_by_middle(), keep_in_thread_local(), keep_in_mapping();
  lose_under_realloc(), keep_read_only(), keep_in_wiped_page(), keep_in_slack();
  if (!strcmp(argv[argc - 1], "sbrk")) *(void *volatile *)sbrk(64) = malloc(18);
  lose_list(), lose_cycle(), lose_by_end(), lose_in_freed_block(), keep_reused_memory(), lose_last_block();
  leave(argv[argc - 1]);
  return !held_by_main;
}
