/* Writes the counters of -fprofile-arcs -fprofile-info-section to standard error, as GCC 12's .gcda file.
   GCC's own library is built for later processors, and leaves out the summary. Link with --wrap=main. */
#include <stdint.h>

struct function { const void *key; uint32_t ident, lines, graph, count; int64_t *counters; };
struct file {
    uint32_t version; const void *next; uint32_t stamp, checksum; const char *name;
    const void *mergers[8]; uint32_t count; const struct function *const *functions;
};
extern const struct file *const __start_gcov_info[];
int __real_main(void);
void __gcov_merge_add(void) {}

static void put(const void *bytes, long size) {
#ifdef __mips__
    register long n __asm__("$2") = 4004, a __asm__("$4") = 2, b __asm__("$5") = (long)bytes, c __asm__("$6") = size;
    __asm__ volatile("syscall" : "+r"(n) : "r"(a), "r"(b), "r"(c) : "$7", "memory");
#else
    register long n __asm__("a7") = 64, a __asm__("a0") = 2, b __asm__("a1") = (long)bytes, c __asm__("a2") = size;
    __asm__ volatile("ecall" : "+r"(a) : "r"(n), "r"(b), "r"(c) : "memory");
#endif
}
#define PUT(...) do { uint32_t words[] = {__VA_ARGS__}; put(words, sizeof words); } while (0)

int __wrap_main(void) {
    int status = __real_main();
    const struct file *file = __start_gcov_info[0];
    int64_t most = 0;
    for (uint32_t f = 0; f < file->count; f++)
        for (uint32_t c = 0; c < file->functions[f]->count; c++)
            if (file->functions[f]->counters[c] > most) most = file->functions[f]->counters[c];
    PUT(0x67636461, file->version, file->stamp, file->checksum, 0xa1000000, 8, 1, most);
    for (uint32_t f = 0; f < file->count; f++) {
        const struct function *each = file->functions[f];
        PUT(0x01000000, 12, each->ident, each->lines, each->graph, 0x01a10000, 8 * each->count);
        put(each->counters, 8 * each->count);
    }
    PUT(0);
    return status;
}
