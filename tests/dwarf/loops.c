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

/* The fifth argument is on the stack, and the steps of the inner loop move across its branch. */
APART int chosen(int *to, const int *from, const int *flags, int n, int rounds) {
    int last = rounds, mixed = 3;
    for (int round = 0; round < rounds; round++) {
        const int *at = from + round;
        for (int i = 0; n > 0; n--, i++, at++) {
            if (flags[i] & 2)
                last = *at;
            to[i] = flags[i] + last;
        }
        mixed ^= round;
    }
    return 3 * mixed + 5 * last;
}

APART int offset(int *to, const int *from, int amount, int scale, int bias) {
    for (int i = 0; i < 13; i++)
        to[i] = from[i] + amount;
    return 39 * scale + 4 * bias;
}

int main(void) {
    int total = 0;
    for (int i = 0; i < 24; i++)
        left[i] = 3 * i + 1, right[i] = 90 - 7 * i, samples[i] = i * i;
    for (int n = 0; n < 12; n++)
        total += dot(left + n, right, n) + lagged(right + 12, left, left + n);
    for (int n = 0; n < 8; n++)
        total += chosen(results, left, right, n, 2) + offset(right, left, n, 5, 2);
    filter(results, samples, samples + 3);
    return total + results[2];
}
