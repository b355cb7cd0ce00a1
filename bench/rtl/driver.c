/* Runs the KERNELS. On the RTL it prints the cycles of two warm runs of each, and a checksum.
   With ONLY, it runs that kernel once for LENGTH elements, and exits as a Linux program does. */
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

void _start(void) {
    fill();
    ONLY(LENGTH);
    __asm__ volatile("li a0, 0; li a7, 93; ecall");
}
#else
Kernel KERNELS;
int putchar(int);

static void print(unsigned long value, int end) {
    for (int shift = 60; shift >= 0; shift -= 4) putchar("0123456789abcdef"[value >> shift & 15]);
    putchar(end);
}

static unsigned long mixed(unsigned long sum, const void *data, unsigned long size) {
    for (unsigned long i = 0; i < size / 4; i++) sum = sum * 33 + ((const unsigned *)data)[i];
    return sum;
}

static unsigned long timed(Kernel *kernel, long length, unsigned long *result) {
    unsigned long start, end;
    for (int run = 0; run < 3; run++) {
        __asm__ volatile("rdcycle %0" : "=r"(start) : : "memory");
        *result = kernel(length);
        __asm__ volatile("rdcycle %0" : "=r"(end) : : "memory");
    }
    return end - start;
}

int main(void) {
    static Kernel *const kernels[] = {KERNELS};
    fill();
    for (unsigned long k = 0; k < sizeof kernels / sizeof *kernels; k++) {
        unsigned long sum;
        print(timed(kernels[k], SHORT, &sum), ' ');
        print(timed(kernels[k], LONG, &sum), ' ');
#define MIX(array) sum = mixed(sum, array, sizeof array)
        MIX(out_bytes), MIX(out_words), MIX(out_wide), MIX(out_floats), MIX(out_doubles);
        print(sum, '\n');
    }
    return 0;
}
#endif
