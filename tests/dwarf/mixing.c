/* Wide products, whose instructions get interleaved. */
typedef unsigned long long wide;
wide table[12] = {0x123456789abcdef1, 0xfedcba9876543211, 0x8000000180000003, 0x7fffffff00000005, 77};

__attribute__((noinline)) wide stir(const wide *from, wide a, wide b) {
    wide c = from[0], d = from[1], e = from[2], f = from[3];
    a *= c, c ^= a >> 29, a += c;
    b *= d, d ^= b >> 31, b += d;
    e *= a, f *= b, e ^= e >> 33, f ^= f >> 27;
    return (a * e) ^ (b * f) ^ (c + d);
}

int main(void) {
    for (int at = 0; at < 7; at++) table[at + 5] = stir(table + at, table[at + 4], ~table[at + 1]);
    return table[11];
}
