/* What C can ask of a code generator, with no library. `main` returns a checksum. */
#include <stdarg.h>
#define APART __attribute__((noinline))

unsigned table[64], total;
volatile unsigned device;
struct record { unsigned field[6]; };

APART static unsigned mix(unsigned a, unsigned b) { return a * 2654435761u + (b >> 3); }
APART void fill(unsigned *to, unsigned count) { while (count--) *to++ = mix(count, total++); }

APART unsigned variadic(int count, ...) {
    va_list list;
    unsigned sum = 0;
    va_start(list, count);
    while (count--) sum = mix(sum, va_arg(list, unsigned));
    va_end(list);
    return sum;
}

APART unsigned on_the_stack(unsigned count) {
    unsigned sum = 0, *some = __builtin_alloca(4 * count + 4);
    fill(some, count + 1);
    for (unsigned i = 1; i <= count; i++) {
        unsigned more[i];
        fill(more, i);
        sum += more[i - 1] * some[i];
    }
    return sum + some[0];
}

APART unsigned large_frame(unsigned index) {
    unsigned many[2500];
    fill(many + 2490, 10);
    return many[2490 + index] * many[2499] + index;
}

APART unsigned leaves_early(unsigned *from, unsigned count) {
    if (!count) return 7;
    if (from[0] & 1) return mix(from[1], count);
    unsigned first = from[0] * from[1], second = mix(first, from[2]);
    fill(from, 1);
    return first * second + count;
}

APART unsigned threaded(const unsigned *code) {
    static const void *const steps[] = {&&add, &&multiply, &&call, &&load};
    unsigned value = 1, left = 12;
#define NEXT if (!left--) return value; goto *steps[*code++ >> 9 & 3]
    NEXT;
add: value += *code; NEXT;
multiply: value *= *code | 1; NEXT;
call: value = mix(value, left); NEXT;
load: value ^= table[value & 63]; NEXT;
}

APART unsigned choose(unsigned which, unsigned a, unsigned b) {
    switch (which) {
    case 0: return a * b;
    case 1: a = table[b & 63];
    case 2: return a / (b | 1) + a % (b | 1);
    case 3: return mix(b, a) + 1;
    case 4: device = a; device = b; return device + device;
    case 5: return (unsigned long long)a * b >> 32;
    default: return mix(a, b);
    }
}

APART struct record by_value(struct record in, unsigned a, unsigned b, unsigned c, unsigned d) {
    for (int i = 0; i < 6; i++) in.field[i] = in.field[i] * a + (b ^ c) * d;
    return in;
}

APART unsigned with_assembly(unsigned *from) {
    unsigned a = from[0] * from[1], b = from[2];
    __asm__ volatile("xor %0,%0,%1\n\tbeqz %1,1f\n\txori %0,%0,5\n1:" : "+r"(a) : "r"(b));
    return a * from[3] + b;
}

#ifdef JUMPS_BACK
static void *context[5];
APART static void jump_back(unsigned value) { total += value; __builtin_longjmp(context, 1); }
APART unsigned comes_back(unsigned value) {
    if (__builtin_setjmp(context)) return total * table[3];
    jump_back(table[1] * value);
    return 0;
}
#endif

APART unsigned nested(unsigned a, unsigned b) {
#ifndef __clang__
    APART unsigned inner(unsigned c) { return a += table[c & 63] * b; }
    b = inner(inner(b)) * a;
#endif
    return a + b;
}

void *memcpy(void *to, const void *from, __SIZE_TYPE__ size) {
    for (volatile char *next = to; size--;) *next++ = *(const char *)from++;
    return to;
}

int main(void) {
    struct record record;
    fill(table, 64);
    fill(record.field, 6);
    unsigned sum = variadic(10, 1, 2, 3, 4, 5, 6, 7, 8, 9, table[0]) + on_the_stack(table[1] % 3 + 2);
    for (unsigned i = 0; i < 8; i++) {
        sum = mix(sum, choose(i, sum, table[i])) + leaves_early(table + i, i);
        sum += threaded(table + 4 * i) + with_assembly(table + i) + nested(sum, i);
    }
    record = by_value(record, sum, 2, 3, total);
    sum += record.field[5] + large_frame(sum & 7);
#ifdef JUMPS_BACK
    sum += comes_back(sum);
#endif
    return sum;
}
