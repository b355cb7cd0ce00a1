/* Loops that are pipelined or unrolled, with variables that change on every trip. */
#define APART __attribute__((noinline))

int left[24], right[24], results[8];
short samples[32];

APART int dot(const int *x, const int *y, int n) {
    int sum = 0;
    for (; n > 0; n--)
        sum += *x++ * *y++;
    return sum;
}

APART void filter(int *out, const short *x, const short *taps) {
    for (int i = 0; i < 5; i++) {
        int sum = i;
        for (int k = 0; k < 17; k++)
            sum += x[i + k] * taps[k];
        out[i] = sum >> 2;
    }
}

APART int lagged(int *to, const int *from, const int *end) {
    int older = 1, old = 2;
    while (from != end) {
        int next = *from++ * older;
        *to++ = next + old;
        older = old;
        old = next;
    }
    return older;
}

int main(void) {
    int total = 0;
    for (int i = 0; i < 24; i++)
        left[i] = 3 * i + 1, right[i] = 90 - 7 * i, samples[i] = i * i;
    for (int n = 0; n < 12; n++)
        total += dot(left + n, right, n) + lagged(right + 12, left, left + n);
    filter(results, samples, samples + 3);
    return total + results[2];
}
