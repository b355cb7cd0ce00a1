/* `shade` and `blend` take turns, and `unused` puts them one cache apart. */
#define MIX(x, n) x = (x << 5 | x >> 27) + n; x ^= x >> 3;
#define MIX4(x, n) MIX(x, n) MIX(x, n + 1) MIX(x, n + 2) MIX(x, n + 3)

extern unsigned short screen[2048];
static const unsigned char palette[64] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, [63] = 42};
static unsigned seed[4] = {1, 2, 3, 4}; /* main.c has one too */
unsigned histogram[16];

__attribute__((noinline)) unsigned shade(unsigned x) {
    MIX4(x, 1) MIX4(x, 5)
    if (x % 8 == 0) x += seed[x >> 30]++;
    return x + palette[x & 63];
}

__attribute__((noinline)) void unused(void) { __asm__ volatile(".rept 960\nnop\n.endr"); }

__attribute__((noinline)) unsigned blend(unsigned *line, unsigned x) {
    MIX4(x, 9) MIX4(x, 13)
    return x + line[x & 15] + histogram[x >> 28]++;
}

unsigned render(unsigned x, unsigned frame, unsigned a, unsigned b, unsigned c, unsigned d, unsigned e, unsigned f, unsigned g) {
    unsigned line[16];
    if (frame > 1000) unused();
    for (int i = 0; i < 16; i++) line[i] = x * i + g;
    for (int i = 0; i < 16; i++) screen[16 * frame + i] = x = blend(line, shade(x));
    for (int i = 0; i < 16; i++) x += line[i] ^ line[x & 15];
    return x + a + b + c + d + e + f;
}
