/* The open hash table and the sorts of klib, as HTSlib ships them. */
#include <htslib/khash.h>
#include <htslib/ksort.h>
#include "soft_double.h" /* for the load factor, when the table grows */
#include "runtime.h"

KHASH_MAP_INIT_INT(counts, uint32_t)
KSORT_INIT_GENERIC(uint32_t)

enum { COUNT = 1200 };
static uint32_t keys[COUNT], spare[COUNT];

static void draw(void) { for (int i = 0; i < COUNT; i++) keys[i] = next_random() >> 21; }
static void count(khash_t(counts) *table) {
    for (int i = 0, is_new; i < COUNT; i++) {
        khint_t at = kh_put(counts, table, keys[i] * 2654435761u >> 8, &is_new);
        kh_value(table, at) = is_new ? i : kh_value(table, at) + i;
        if (kh_value(table, at) % 5 == 0) kh_del(counts, table, at);
    }
}

int main(void) {
    khash_t(counts) *table = kh_init(counts);
    uint32_t key, value;
    draw(), count(table), ks_introsort(uint32_t, COUNT, keys), mix(keys, 1024);
    draw(), count(table), ks_mergesort(uint32_t, COUNT, keys, spare), mix(keys, 1024);
    draw(), count(table), ks_heapmake(uint32_t, COUNT, keys), ks_heapsort(uint32_t, COUNT, keys), mix(keys, 1024);
    draw(), count(table), mix_word(ks_ksmall(uint32_t, COUNT, keys, COUNT / 2));
    kh_foreach(table, key, value, mix_word(key + value));
    return 0;
}
