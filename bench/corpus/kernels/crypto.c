/* The C that examples/chacha20.py, sha256.py and ntt.py follow, statement by statement. */
typedef unsigned u32;
typedef long long i64;

#define ROTL(x, n) ((x) << (n) | (x) >> (32 - (n)))
#define ROTR(x, n) ROTL(x, 32 - (n))
#define UNROLLED _Pragma("GCC unroll 16")

#define MIX(a, b, d, n) x[a] += x[b], x[d] = ROTL(x[d] ^ x[a], n)
#define QUARTER(a, b, c, d) MIX(a, b, d, 16), MIX(c, d, b, 12), MIX(a, b, d, 8), MIX(c, d, b, 7)

void chacha20_block(u32 *restrict out, const u32 *restrict in) {
    u32 x[16];
    UNROLLED for (int i = 0; i < 16; i++) x[i] = in[i];
    for (int round = 0; round < 10; round++) {
        QUARTER(0, 4, 8, 12), QUARTER(1, 5, 9, 13), QUARTER(2, 6, 10, 14), QUARTER(3, 7, 11, 15);
        QUARTER(0, 5, 10, 15), QUARTER(1, 6, 11, 12), QUARTER(2, 7, 8, 13), QUARTER(3, 4, 9, 14);
    }
    UNROLLED for (int i = 0; i < 16; i++) out[i] = x[i] + in[i];
}

void sha256_block(u32 *restrict state, const u32 *restrict block, const u32 *restrict constants) {
    u32 w[64], v[8];
    UNROLLED for (int i = 0; i < 16; i++) w[i] = __builtin_bswap32(block[i]);
    for (u32 *p = w; p < w + 48; p++) {
        u32 early = p[1], late = p[14];
        u32 s0 = ROTR(early, 7) ^ ROTR(early, 18) ^ early >> 3;
        u32 s1 = ROTR(late, 17) ^ ROTR(late, 19) ^ late >> 10;
        p[16] = p[0] + p[9] + s0 + s1;
    }
    UNROLLED for (int i = 0; i < 8; i++) v[i] = state[i];
    for (u32 *p = w; p < w + 64; p += 8, constants += 8) {
        UNROLLED for (int i = 0; i < 8; i++) {
#define V(n) v[(n - i) & 7]
            u32 a = V(0), b = V(1), c = V(2), e = V(4), f = V(5), g = V(6);
            u32 t = V(7) + p[i] + constants[i] + (g ^ (e & (f ^ g)));
            t += ROTR(e, 6) ^ ROTR(e, 11) ^ ROTR(e, 25);
            V(3) += t;
            V(7) = t + (b ^ ((a ^ b) & (b ^ c))) + (ROTR(a, 2) ^ ROTR(a, 13) ^ ROTR(a, 22));
        }
    }
    UNROLLED for (int i = 0; i < 8; i++) state[i] += v[i];
}

static int montgomery(int a, int zeta) {
    i64 product = (i64)a * zeta;
    int low = (u32)product * 58728449u;
    return (product - (i64)low * 8380417) >> 32;
}

void ntt_layers(int *restrict a, const int *restrict zetas) {
    int z[7];
    UNROLLED for (int i = 0; i < 7; i++) z[i] = zetas[i];
    for (int *p = a; p < a + 32; p++) {
        int x[8];
        UNROLLED for (int i = 0; i < 8; i++) x[i] = p[32 * i];
        UNROLLED for (int layer = 0; layer < 3; layer++) {
            int half = 4 >> layer;
            UNROLLED for (int i = 0; i < 8; i++) {
                if (i & half) continue;
                int t = montgomery(x[i + half], z[(1 << layer) - 1 + i / (2 * half)]);
                x[i + half] = x[i] - t;
                x[i] += t;
            }
        }
        UNROLLED for (int i = 0; i < 8; i++) p[32 * i] = x[i];
    }
}
