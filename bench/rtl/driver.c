/* Prints the cycles of two warm runs of each of the KERNELS.
   With ONLY, it warms that kernel up, and then runs it for LENGTH elements. */
#include "data.h"

unsigned char bytes[COUNT], out_bytes[COUNT];
short halves[COUNT];
int words[COUNT], out_words[256];
unsigned long wide[COUNT], out_wide[COUNT], prime = 16777619, base = 10;
float floats[COUNT], out_floats[256];
double doubles[COUNT], out_doubles[COUNT];

typedef long Kernel(long);

static void fill(void) {
    unsigned long x = 1;
    for (int i = 0; i < COUNT; i++) {
        wide[i] = x = x * 6364136223846793005 + 1442695040888963407;
        bytes[i] = x >> 56, halves[i] = x >> 40, words[i] = x >> 24;
        floats[i] = doubles[i] = 1 + (x >> 44) * 0.0001;
    }
}

#ifdef ONLY
Kernel ONLY;

static void run(void) { ONLY(LONG), ONLY(LENGTH); }
#else
Kernel KERNELS;

static void print(unsigned long value, char end) {
    char text[17];
    for (int i = 0; i < 16; i++) text[i] = "0123456789abcdef"[value >> (60 - 4 * i) & 15];
    text[16] = end;
    __asm__ volatile("li a0, 1; mv a1, %0; li a2, 17; li a7, 64; ecall"
                     : : "r"(text) : "a0", "a1", "a2", "a7", "t0", "t1", "t2", "memory");
}

static unsigned long timed(Kernel *kernel, long length) {
    unsigned long start, end;
    for (int run = 0; run < 3; run++) {
        __asm__ volatile("rdcycle %0" : "=r"(start) : : "memory");
        kernel(length);
        __asm__ volatile("rdcycle %0" : "=r"(end) : : "memory");
    }
    return end - start;
}

static void run(void) {
    static Kernel *const kernels[] = {KERNELS};
    for (unsigned long k = 0; k < sizeof kernels / sizeof *kernels; k++) {
        print(timed(kernels[k], SHORT), ' ');
        print(timed(kernels[k], LONG), '\n');
    }
}
#endif

void _start(void) {
    fill();
    run();
    __asm__ volatile("li a0, 0; li a7, 93; ecall");
}
