/* Doubles for processors with no FPU, for the few that an integer program meets.
   Results round to nearest. Subnormals are zero, and arithmetic on an infinity or a NaN aborts. */
#include <stdint.h>
#include <stdlib.h>

typedef union { double value; uint64_t bits; } Double;
typedef struct { int is_negative, exponent; uint64_t digits; } Parts; /* digits * 2 ** exponent */

static uint64_t bits_of(double x) { return (Double){x}.bits; }

#ifndef __riscv_flen
static Parts split(double x) {
    int exponent = bits_of(x) >> 52 & 2047;
    if (exponent == 2047) abort();
    return (Parts){bits_of(x) >> 63, exponent - 1075, exponent ? bits_of(x) << 12 >> 12 | 1ull << 52 : 0};
}

/* Shifts right, and keeps in the lowest bit whether anything was lost. */
static uint64_t shrink(uint64_t digits, int by) { return by > 63 ? digits != 0 : digits >> by | (digits >> by << by != digits); }

static double join(int is_negative, int exponent, uint64_t digits) {
    uint64_t sign = (uint64_t)is_negative << 63;
    if (!digits) return (Double){.bits = sign}.value;
    if (!(digits >> 32)) digits <<= 31, exponent -= 31;
    while (!(digits >> 55)) digits <<= 8, exponent -= 8;
    while (!(digits >> 62)) digits <<= 1, exponent--;
    if (digits >> 63) digits = shrink(digits, 1), exponent++;
    digits = (digits + 511 + (digits >> 10 & 1)) >> 10;
    if ((exponent += 1084) < 0) exponent = digits = 0;
    if (exponent > 2045) exponent = 2047, digits = 0;
    return (Double){.bits = sign | (((uint64_t)exponent << 52) + digits)}.value;
}

static double add(double x, double y) {
    int is_swapped = bits_of(x) << 1 < bits_of(y) << 1;
    Parts a = split(is_swapped ? y : x), b = split(is_swapped ? x : y);
    uint64_t large = a.digits << 9, small = shrink(b.digits << 9, a.exponent - b.exponent);
    if (a.is_negative == b.is_negative) return join(a.is_negative, a.exponent - 9, large + small);
    return join(a.is_negative && large != small, a.exponent - 9, large - small);
}
double __adddf3(double x, double y) { return add(x, y); }
double __subdf3(double x, double y) { return add(x, -y); }

double __muldf3(double x, double y) {
    Parts a = split(x), b = split(y);
    uint64_t product = 0;
    for (int bit = 0; bit < 53; bit++, b.digits >>= 1) product = shrink(product, 1) + (b.digits & 1 ? a.digits << 9 : 0);
    return join(a.is_negative ^ b.is_negative, a.exponent + b.exponent + 43, product);
}

double __divdf3(double x, double y) {
    Parts a = split(x), b = split(y);
    uint64_t quotient = 0;
    if (!b.digits) abort();
    for (int bit = 0; bit < 60; bit++, a.digits <<= 1)
        if (quotient <<= 1, a.digits >= b.digits) a.digits -= b.digits, quotient++;
    return join(a.is_negative ^ b.is_negative, a.exponent - b.exponent - 59, quotient | (a.digits != 0));
}

double __floatdidf(int64_t n) { return join(n < 0, 0, n < 0 ? -(uint64_t)n : n); }
double __floatsidf(int32_t n) { return __floatdidf(n); }
double __floatunsidf(uint32_t n) { return __floatdidf(n); }
int64_t __fixdfdi(double x) {
    Parts a = split(x);
    uint64_t whole = a.exponent < -52 || a.exponent > 11 ? 0 : a.exponent < 0 ? a.digits >> -a.exponent : a.digits << a.exponent;
    return a.is_negative ? -whole : whole;
}
int32_t __fixdfsi(double x) { return __fixdfdi(x); }
uint32_t __fixunsdfsi(double x) { return __fixdfdi(x); }

static int64_t rank(double x) { return bits_of(x) >> 63 ? -(int64_t)(bits_of(x) << 1 >> 1) : (int64_t)bits_of(x); }
int __unorddf2(double x, double y) { return bits_of(x) << 1 > 2047ull << 53 || bits_of(y) << 1 > 2047ull << 53; }
static int order(double x, double y, int if_nan) { return __unorddf2(x, y) ? if_nan : (rank(x) > rank(y)) - (rank(x) < rank(y)); }
int __eqdf2(double x, double y) { return order(x, y, 1); }
int __nedf2(double x, double y) { return order(x, y, 1); }
int __ltdf2(double x, double y) { return order(x, y, 1); }
int __ledf2(double x, double y) { return order(x, y, 1); }
int __gtdf2(double x, double y) { return order(x, y, -1); }
int __gedf2(double x, double y) { return order(x, y, -1); }
#endif
