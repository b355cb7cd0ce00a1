/* `sum` leaves alone the registers in which `keep` gets `b` and `c`. */
int words[6] = {1, 2, 3, 4, 5, 6};
volatile int sink;

static __attribute__((noinline)) int sum(const int *from) {
    sink = from[0] + 1;
    sink = from[1] + 2;
    return from[2] * from[3] + from[4] * from[5];
}

__attribute__((noinline, noclone)) int keep(const int *from, int b, int c) {
    return sum(from) + 1;
}

int main(void) { return keep(words, 10, 20); }
