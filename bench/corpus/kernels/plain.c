/* The example kernels as one would write them in C. */
int dot(const short *a, const short *b, int count) {
    int total = 0;
    for (int i = 0; i < count; i++) total += a[i] * b[i];
    return total;
}

void fir(short *restrict output, const short *restrict input, const short *restrict taps, int n) {
    for (int i = 0; i < n; i++) {
        int total = 0;
        for (int j = 0; j < 8; j++) total += input[i + j] * taps[j];
        output[i] = total >> 15;
    }
}

void multiply(int c[restrict 24][24], const int a[restrict 24][24], const int b[restrict 24][24]) {
    for (int i = 0; i < 24; i++)
        for (int j = 0; j < 24; j++) {
            int total = 0;
            for (int k = 0; k < 24; k++) total += a[i][k] * b[k][j];
            c[i][j] = total;
        }
}
