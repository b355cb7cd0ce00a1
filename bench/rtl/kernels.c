/* Loops of one block each, over n elements. A kernel named held_* played no part in fitting. */
#include "data.h"

#define KERNEL(name) long name(long n)
#define EACH for (long i = 0; i < n; i++)

KERNEL(fit_sum) { long s = 0; EACH s += wide[i]; return s; }
KERNEL(fit_byte_mix) { EACH out_bytes[i] = (bytes[i] + bytes[i + 1]) >> 1; return 0; }
KERNEL(fit_histogram) { EACH out_words[bytes[i]] += 1; return 0; }
KERNEL(fit_xorshift) { unsigned long x = wide[0]; EACH { x ^= x << 13; x ^= x >> 7; x ^= wide[i]; } return x; }
KERNEL(fit_dot8) { long s = 0; EACH s += (long)bytes[i] * bytes[i + 7]; return s; }
KERNEL(fit_dot32) { long s = 0; EACH s += (long)words[i] * words[i + 7]; return s; }
KERNEL(fit_fnv) { unsigned h = 2166136261; unsigned p = prime; EACH h = (h ^ bytes[i]) * p; return h; }
KERNEL(fit_high_product) { EACH out_wide[i] = (unsigned __int128)wide[i] * wide[i + 1] >> 64; return 0; }
KERNEL(fit_divide) { EACH out_words[i] = words[i] / (bytes[i] + 1); return 0; }
KERNEL(fit_modulo) { unsigned long s = 0, p = prime; EACH s += wide[i] % p; return s; }
KERNEL(fit_saxpy) { float a = floats[0]; EACH out_floats[i] = a * floats[i] + floats[i + 3]; return 0; }
KERNEL(fit_double_dot) { double s = 0; EACH s += doubles[i] * doubles[i + 5]; return s; }
KERNEL(fit_convert) { EACH out_words[i] = doubles[i] * words[i] * 0.001; return 0; }
KERNEL(fit_reciprocal) { EACH out_floats[i] = 1.0f / floats[i]; return 0; }

KERNEL(held_prefix_sum) { long s = 0; EACH out_wide[i] = s += halves[i]; return s; }
KERNEL(held_crc_table) { unsigned c = -1; EACH c = words[(c ^ bytes[i]) & 127] ^ c >> 8; return c; }
KERNEL(held_pointer_chase) { long p = 0, s = 0; EACH { p = bytes[p + i & 127]; s += p; } return s; }
KERNEL(held_volatile_counter) { static volatile long c; c = 0; EACH c += words[i]; return c; }
KERNEL(held_fir3) { int a = halves[0], b = halves[1], c = halves[2];
    EACH out_words[i] = (a * halves[i] + b * halves[i + 9] + c * halves[i + 18]) >> 15; return 0; }
KERNEL(held_alpha_blend) { EACH out_bytes[i] = (bytes[i] * bytes[i + 9] + (255 - bytes[i]) * bytes[i + 20]) >> 8; return 0; }
KERNEL(held_horner) { unsigned long s = 0, x = prime; EACH s = s * x + halves[i]; return s; }
KERNEL(held_bignum) { unsigned long c = 0, m = wide[3];
    EACH { unsigned __int128 p = (unsigned __int128)wide[i] * m + c; out_wide[i] = p; c = p >> 64; } return c; }
KERNEL(held_digits) { unsigned b = base; EACH { unsigned x = words[i]; out_words[i] = x / b; out_bytes[i] = x % b; } return 0; }
KERNEL(held_lehmer) { long x = 1, a = prime >> 9, m = prime; EACH out_words[i] = x = x * a % m; return x; }
KERNEL(held_complex_product) { EACH { float a = floats[i], b = floats[i + 8], c = floats[i + 16], d = floats[i + 24];
    out_floats[i] = a * c - b * d; out_floats[i + 128] = a * d + b * c; } return 0; }
KERNEL(held_mixed_precision) { double s = 0; EACH { s += floats[i] * doubles[i]; out_floats[i] = floats[i] + floats[i + 4]; } return s; }
KERNEL(held_norm) { EACH out_doubles[i] = __builtin_sqrt(doubles[i] * doubles[i] + doubles[i + 2]); return 0; }
KERNEL(held_count_less) { long c = 0; EACH c += __builtin_fabs(doubles[i] - doubles[i + 3]) < doubles[i + 6]; return c; }
