/* The example kernels in C, unrolled and tiled exactly as their Python builds them. */
#define UNROLLED _Pragma("GCC unroll 16")

int dot(const short *a, const short *b, int count) {
    int total = 0;
    if (count <= 0) return 0;
    for (const short *end = a + (count & -8); a != end; a += 8, b += 8)
        UNROLLED for (int j = 0; j < 8; j++) total += a[j] * b[j];
    for (const short *end = a + (count & 7); a != end; a++, b++) total += *a * *b;
    return total;
}

#define OUTPUTS(group, count) \
    for (short *end = output + (count); output != end; output += group, input += group) \
        UNROLLED for (int i = 0; i < group; i++) { \
            int total = 0; \
            UNROLLED for (int j = 0; j < 8; j++) total += input[i + j] * held[j]; \
            output[i] = total >> 15; \
        }

void fir(short *restrict output, const short *restrict input, const short *restrict taps, int n) {
    int held[8];
    if (n <= 0) return;
    UNROLLED for (int j = 0; j < 8; j++) held[j] = taps[j];
    OUTPUTS(4, n & -4)
    OUTPUTS(1, n & 3)
}

void multiply(int c[restrict 24][24], const int a[restrict 24][24], const int b[restrict 24][24]) {
    for (int row = 0; row < 24; row += 3)
        for (int column = 0; column < 24; column += 3) {
            int tile[3][3] = {0};
            _Pragma("GCC unroll 4") for (int k = 0; k < 24; k++)
                UNROLLED for (int i = 0; i < 3; i++)
                    UNROLLED for (int j = 0; j < 3; j++) tile[i][j] += a[row + i][k] * b[k][column + j];
            UNROLLED for (int i = 0; i < 3; i++)
                UNROLLED for (int j = 0; j < 3; j++) c[row + i][column + j] = tile[i][j];
        }
}
